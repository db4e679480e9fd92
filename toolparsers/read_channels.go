package toolparsers

import (
	"regexp"
	"slices"
	"strings"
)

// channels describes a reply that is a series of messages, each a header and a body.
type channels struct {
	starts    []string // may begin a header
	named     bool     // so may a tool's name
	ends      []string // end a header
	closers   []string // end a body
	openers   []string // begin the next header, even within a body
	interpret func(s *scanner, header string) message
	// unended matches the header of a message in which it turns out to have no end.
	unended *regexp.Regexp
}

// message is what a header says of its body.
type message struct {
	kind Kind
	// call, if set, begins to read the body as a call. It returns nil if that is none.
	call func() state
}

const maxHeader = 2 * maxName

// channelReader reads the messages of one reply.
type channelReader struct {
	*scanner
	*channels
}

// attach makes a scanner read messages.
func (c *channels) attach(s *scanner) {
	r := channelReader{s, c}
	s.resume = r.atHeader
	s.state = r.atHeader
	if slices.ContainsFunc(s.turn.Tools, func(t Tool) bool { return t.Strict }) {
		s.bare = nil // a constraint does not look for calls within a body
	}
	if s.turn.Prefill != "" {
		s.state = r.inBody
	}
}

// bodyEnds returns all the markers at which the text of a body stops.
func (c *channels) bodyEnds() []string { return slices.Concat(c.closers, c.openers, c.ends) }

func (r channelReader) atHeader() bool {
	layout := r.span(maxSpace, isSpace)
	rest := r.from(layout)
	switch n, v := rest.hasAny(r.closers...); v {
	case maybe:
		return false
	case yes:
		r.take(layout + n)
		return true
	case no:
	}
	_, v := rest.hasAny(slices.Concat(r.starts, r.channels.openers, r.ends)...)
	if v == no && r.named {
		_, v = rest.match(words("NAME").then(exactly("<|").glued()), r.names)
	}
	if v != yes {
		return v == no && r.asText()
	}
	seen := window{in: r.in[:min(len(r.in), maxHeader)], last: true}
	at, length, v := seen.search(r.ends...)
	stop, _, _ := seen.search(r.closers...)
	if v == yes && at < stop {
		return r.open(r.take(at + length))
	}
	if stop < len(seen.in) || len(r.in) >= maxHeader || r.ended {
		if header := r.unended.FindString(seen.in[:stop]); header != "" {
			return r.open(r.take(len(header)))
		}
		return r.asText()
	}
	if r.last && rest.in[0] != '<' {
		return r.asText()
	}
	return false // flush drops a header that was cut off
}

// asText reads on where a header should stand and none does.
func (r channelReader) asText() bool {
	r.kind = Content
	if n, v := r.hasAny(r.bodyEnds()...); v == yes {
		r.take(n)
	} else if r.in != "" {
		r.pass(1)
	} else {
		return false
	}
	return r.then(r.inBody)
}

func (r channelReader) open(header string) bool {
	m := r.interpret(r.scanner, strings.TrimLeft(header, spaces))
	r.kind = m.kind
	if m.call != nil && len(r.turn.Tools) > 0 {
		if read := m.call(); read != nil {
			return r.then(read)
		}
	}
	if r.kind == Content && r.turn.Structured {
		r.scanner.openers = nil
		for _, closer := range r.closers {
			r.drop(exactly(closer).then(words("$")))
		}
		return r.then(r.inText)
	}
	if r.kind == Content && r.bare != nil {
		bare := r.bare
		r.bare = nil
		return r.then(r.expect(bare))
	}
	return r.then(r.inBody)
}

// afterBareCall takes a bare call for one if it is all of its message.
func (r channelReader) afterBareCall() bool {
	_, v := r.hasAny(r.closers...)
	if v == yes {
		r.confirm()
		return r.then(r.atHeader)
	}
	return v == no && r.then(r.inBody)
}

func (r channelReader) inBody() bool {
	at, _, v := r.search(r.bodyEnds()...)
	r.pass(at)
	return v == yes && r.then(r.atHeader)
}

// expect returns the state that reads a body which may be a call, and is text if it is none.
func (s *scanner) expect(openers []opener) state {
	return func() bool {
		if v := s.open(openers, s.span(maxSpace, isSpace)); v != no {
			return v == yes
		}
		return s.then(channelReader{s, s.family.channels}.inBody)
	}
}
