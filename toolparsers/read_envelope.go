package toolparsers

import (
	"cmp"
	"encoding/json"
	"slices"
)

// role is what a member of an object that holds a call is for.
type role int

const (
	unknownMember role = iota
	nameMember
	argumentsMember
	otherMember
)

// usualMembers are read in every format, unless it has another use for their keys.
var usualMembers = map[string]role{
	"name": nameMember, "tool_name": nameMember,
	"arguments": argumentsMember, "parameters": argumentsMember, "args": argumentsMember,
	"type": otherMember, "id": otherMember, "tool_call_id": otherMember,
}

// envelope reads a JSON object that holds a call's name and arguments, in either order.
type envelope struct {
	*scanner
	unmarked bool
	started  bool
	// The arguments are kept in early while the name is unknown.
	early        []byte
	hasArguments bool
}

// readEnvelope reads a call whose opener ends with the object's opening brace.
func readEnvelope(s *scanner, unmarked bool) state {
	return (&envelope{scanner: s, unmarked: unmarked}).atMember
}

func (e *envelope) atMember() bool {
	if !e.skipSpace() {
		return e.last && e.finish()
	}
	switch e.in[0] {
	case ',':
		e.take(1)
		return true
	case '"':
		return e.then(e.readString(e.afterKey))
	case '}':
		e.take(1)
		if e.started && !e.complete {
			e.writeArguments("{}")
			e.endCall()
		}
	}
	return e.finish()
}

// finish leaves the object, at its end or where it stops being JSON.
func (e *envelope) finish() bool {
	switch {
	case e.complete:
		return e.then(e.afterCall)
	case e.started:
		return e.then(e.withoutArguments)
	}
	return e.abandon()
}

// readString returns a state that reads a value, and passes it on if it is a string, or else "".
func (e *envelope) readString(use func(string) bool) state {
	var value jsonValue
	var raw []byte
	return func() bool {
		n, v := value.scan(e.in, func(text string) { raw = append(raw, text...) })
		e.take(n)
		if v != yes {
			return v == no && e.finish()
		}
		var text string
		if json.Unmarshal(raw, &text) != nil || e.unmarked && slices.Contains(raw, '\\') { // openers match names unescaped
			return use("")
		}
		return use(text)
	}
}

func (e *envelope) afterKey(key string) bool {
	member := cmp.Or(e.family.members[key], usualMembers[key])
	if e.unmarked && !e.started && member == unknownMember {
		return e.abandon()
	}
	return e.then(func() bool {
		if !e.skipSpace() {
			return false
		}
		if e.in[0] != ':' {
			return e.finish()
		}
		e.take(1)
		return e.then(func() bool { return e.skipSpace() && e.atValue(member) })
	})
}

func (e *envelope) atValue(member role) bool {
	switch {
	case member == nameMember && !e.started:
		return e.then(e.readString(e.afterName))
	case member == argumentsMember && !e.hasArguments:
		return e.then(e.readArguments())
	}
	return e.then(e.readString(func(string) bool { return e.then(e.atMember) }))
}

func (e *envelope) afterName(name string) bool {
	e.started = e.startCall(name, "", e.unmarked)
	if !e.started {
		return e.abandon()
	}
	if e.hasArguments {
		e.writeArguments(string(e.early))
		e.endCall()
	}
	return e.then(e.atMember)
}

func (e *envelope) readArguments() state {
	arguments := jsonArguments{write: e.writeArguments}
	if !e.started {
		arguments.write = func(text string) { e.early = append(e.early, text...) }
	}
	return func() bool {
		if v := arguments.read(e.scanner); v != yes {
			return v == no && e.abandon()
		}
		e.hasArguments = true
		if e.started {
			e.endCall()
		}
		return e.then(e.atMember)
	}
}
