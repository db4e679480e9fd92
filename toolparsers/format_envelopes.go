package toolparsers

import (
	"slices"
	"strings"
)

// envelopeLayouts are the members that models put in a JSON object that holds a call, up to its arguments.
// Where the name is not among them, it follows the arguments.
var envelopeLayouts = func() (layouts []string) {
	const name, kind = `"name" : "NAME" , `, `"type" : "function" , `
	for _, before := range []string{name, kind + name, name + kind, "", kind} {
		layouts = append(layouts, before+`"parameters"`, before+`"arguments"`)
	}
	return layouts
}()

// envelopes returns the Call patterns of envelopeLayouts.
func envelopes() (calls []string) {
	for _, layout := range envelopeLayouts {
		layout += " : {arguments}"
		if !strings.Contains(layout, "NAME") {
			layout += ` , "name" : "NAME"`
		}
		calls = append(calls, loosely("{ "+strings.Replace(layout, "NAME", "{name}", 1)+" }"))
	}
	return calls
}

// unmarkedEnvelopes returns the openers of envelopeLayouts after the given words.
func unmarkedEnvelopes(before string) (openers []opener) {
	for _, layout := range envelopeLayouts {
		openers = append(openers, unmarkedEnvelope(words(before), strings.Replace(layout, "NAME", "{name}", 1)))
	}
	return openers
}

// unmarkedEnvelope returns the opener of an object with the given members, up to the key of its arguments. It
// looks ahead, so that JSON that is no call passes as soon as it differs from one.
func unmarkedEnvelope(before pattern, layout string) opener {
	o := opener{pattern: before.then(words("{")).before(wordsOf(layout)), read: readEnvelope, unmarked: true}
	if !o.pattern.has(nameWord) {
		o.pattern = o.pattern.then(words(": {"))
		o.later = `{any}"{name}"`
	}
	return o
}

// bareCalls returns the openers and spellings with which any format takes an answer that is only JSON calls.
func bareCalls(f family) (bare family) {
	if len(f.usual.Call) == 0 {
		return bare
	}
	calls := slices.DeleteFunc(envelopes(), func(call string) bool { return !namesFirst(call) })
	for _, call := range f.usual.Call {
		if e, found := findEnvelope(call); found && namesFirst(e.object) {
			calls = append(calls, anyLayout(spacedOut(e.object)))
		}
	}
	for _, call := range calls {
		e, _ := findEnvelope(call)
		o := unmarkedEnvelope(nil, e.layout())
		o.alone = true
		bare.first = append(bare.first, o)
	}
	bare.others = []Spelling{{Call: calls, Separator: "{_}", First: true, Unmarked: true}}
	return bare
}

func namesFirst(call string) bool {
	return strings.Index(call, "{name}") < strings.Index(call, "{arguments}")
}

// callEnvelope is a Call pattern whose name and arguments are members of one JSON object.
type callEnvelope struct {
	head, object, tail string
	members            map[string]role
}

// findEnvelope finds the innermost object around a pattern's name and arguments.
func findEnvelope(call string) (e callEnvelope, found bool) {
	all := atoms(laidOut(call))
	var open []int
	for i, a := range all {
		if a == "{" {
			open = append(open, i)
		}
		if a != "}" || len(open) == 0 {
			continue
		}
		start := open[len(open)-1]
		open = open[:len(open)-1]
		e = callEnvelope{all[:start].String(), all[start : i+1].String(), all[i+1:].String(), map[string]role{}}
		if !containsAll(e.object, "{name}", "{arguments}") {
			continue
		}
		roles := 0
		for _, m := range members(strings.NewReplacer("{arguments}", `"{arguments}"`, "{index}", "0").Replace(e.object)) {
			e.members[m.key] = otherMember
			if r := map[string]role{`"{name}"`: nameMember, `"{arguments}"`: argumentsMember}[m.value]; r != unknownMember {
				e.members[m.key] = r
				roles++
			}
		}
		return e, roles == 2 && !strings.Contains(e.head+e.tail, "{name}")
	}
	return e, false
}

// layout returns the object's members up to the key of its arguments.
func (e callEnvelope) layout() string {
	before, _, _ := strings.Cut(e.object[1:], "{arguments}")
	return strings.TrimSuffix(trim(spacedOut(before)), ":")
}

// spacedOut parts the keys of JSON from their colons and values, where white space may stand.
func spacedOut(object string) string { return strings.ReplaceAll(object, `":`, `" : `) }

// callArray is a JSON array of call objects after a marker, and before another unless end is empty.
func callArray(begin, end, object string) family {
	f := family{
		usual:  Spelling{Open: begin + "{_}[{_}", Call: []string{object}, Separator: ",{ }", Close: "{_}]" + end},
		next:   []opener{marked(", {", readEnvelope)},
		closer: words("?, ?]"),
	}
	if end != "" {
		f.closer = f.closer.then(words("?" + end))
	}
	f.acceptArray(begin+" ?[", end, object)
	return f
}

// acceptArray adds the opener and the spelling of call objects that follow the given words.
func (f *family) acceptArray(begin, end string, objects ...string) {
	f.openers = append(f.openers, marked(begin+" {", readEnvelope))
	f.others = append(f.others, Spelling{
		Open:      strings.TrimSuffix(words(begin+" {").published(""), "{"),
		Call:      append(envelopes(), objects...),
		Separator: "{_},{_}",
		Close:     "{_}{?]}" + end,
	})
}

// around returns each pattern between two others.
func around(before string, patterns []string, after string) (wrapped []string) {
	for _, p := range patterns {
		wrapped = append(wrapped, before+p+after)
	}
	return wrapped
}
