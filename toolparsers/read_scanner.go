package toolparsers

import (
	"crypto/rand"
	"regexp"
	"slices"
	"strings"
)

// output collects deltas, and joins adjacent text of one kind.
type output struct {
	deltas []Delta
	kind   Kind
	text   []byte
}

func (o *output) write(kind Kind, text string) {
	if text == "" {
		return
	}
	if kind != o.kind {
		o.seal()
		o.kind = kind
	}
	o.text = append(o.text, text...)
}

func (o *output) add(deltas ...Delta) {
	o.seal()
	o.deltas = append(o.deltas, deltas...)
}

func (o *output) seal() {
	if len(o.text) > 0 {
		o.deltas = append(o.deltas, Delta{Kind: o.kind, Text: string(o.text)})
		o.text = o.text[:0]
	}
}

// drain returns the deltas so far, which are valid until the next write.
func (o *output) drain() []Delta {
	o.seal()
	deltas := o.deltas
	o.deltas = o.deltas[:0]
	return deltas
}

// A state consumes what it can of a scanner's window. It returns false if it needs more text. What it
// decides must not depend on where the window happens to end.
type state func() bool

// An opener is the text that begins a call, up to where read takes over.
type opener struct {
	pattern pattern
	read    reader
	// unmarked tells that prose can look like this, so that only a declared name makes it a call.
	unmarked bool
	// later is the Syntax pattern of what the reader must still find, if the opener alone is no call.
	later string
	// alone tells that it begins a call only if nothing but calls follow.
	alone bool
}

// A reader returns the state that reads a call after its opener.
type reader func(s *scanner, unmarked bool) state

func marked(text string, read reader) opener { return opener{pattern: words(text), read: read} }

func unmarked(text string, read reader) opener {
	return opener{pattern: words(text), read: read, unmarked: true}
}

// scanner separates calls from the text around them.
type scanner struct {
	window
	family *family
	turn   Turn
	out    *output
	state  state
	kind   Kind     // of the text around calls
	prose  prose    // that text so far
	names  []string // of the turn's tools

	openers []opener
	first   []opener  // openers, and those that stand only at the start of the answer
	bare    []opener  // those of first that follow only each other
	lead    string    // markup to drop from the start of the answer
	noise   []pattern // markup to drop from the text
	strays  []pattern // markup to drop where the text does not mention it
	stops   [256]bool // the first bytes of all that can stand in text
	resume  state     // if set, reads on after each call

	// While holding, consumed text is kept in held, to be released if it turns out not to be a call.
	holding bool
	held    []byte
	// Calls are tentative where they may only be shown: in reasoning, in a code fence, or bare. They are kept
	// in pending, and their text is held, until it is known that they end the turn.
	tentative bool
	isBare    bool
	pending   output

	tool     Tool // of the latest call; only the name is set if it is not declared
	complete bool // the latest call has ended
	ids      map[string]bool
	calls    int // in the conversation, this reply included
}

func newScanner(f *family, turn Turn, out *output, kind Kind) *scanner {
	s := &scanner{family: f, turn: turn, out: out, kind: kind, ids: map[string]bool{}}
	s.state = s.inText
	for _, tool := range turn.Tools {
		s.names = append(s.names, tool.Name)
	}
	if len(turn.Tools) > 0 {
		s.openers, s.first = f.openers, f.openers
	}
	for _, o := range s.openers {
		s.watch(o.pattern)
	}
	for _, m := range turn.Messages {
		for _, call := range m.Calls {
			s.ids[call.ID] = true
			s.calls++
		}
	}
	return s
}

// watch makes the scanner stop in text where one of the patterns may begin, and returns them.
func (s *scanner) watch(patterns ...pattern) []pattern {
	for _, p := range patterns {
		s.stops[p.lead()[0]] = true
	}
	return patterns
}

// drop makes the scanner leave markup out of the text.
func (s *scanner) drop(markup ...pattern) { s.noise = append(s.noise, s.watch(markup...)...) }

func (s *scanner) feed(text string) {
	s.in += text
	for more := true; more; {
		more = s.state()
	}
}

func (s *scanner) flush(ended bool) {
	s.last, s.ended = true, ended
	s.feed("")
	s.take(len(s.in))
	if s.tentative && s.holding && s.complete && ended {
		s.confirm()
	}
	s.release()
}

// confirm sends the tentative calls.
func (s *scanner) confirm() {
	s.out.add(s.pending.drain()...)
	s.held = nil
	s.holding, s.tentative = false, false
}

// restart lets a scanner that was flushed read another text.
func (s *scanner) restart() {
	s.window = window{}
	s.state = s.inText
}

// take consumes n bytes.
func (s *scanner) take(n int) string {
	text := s.in[:n]
	s.in = s.in[n:]
	if s.holding {
		s.held = append(s.held, text...)
	}
	return text
}

// skipSpace consumes white space, and tells whether anything follows it.
func (s *scanner) skipSpace() bool {
	s.take(s.span(len(s.in), isSpace))
	return s.in != ""
}

// release gives up what is held as text. It is not scanned again, which keeps the work linear.
func (s *scanner) release() {
	s.writeText(string(s.held))
	s.held = s.held[:0]
	s.holding = false
	s.pending.drain()
}

// then moves on to the next state.
func (s *scanner) then(next state) bool {
	s.state = next
	return true
}

// atStart reads the start of an answer, where unmarked calls may stand, and white space before a call is layout.
func (s *scanner) atStart() bool {
	layout := s.span(maxSpace, isSpace)
	if v := s.open(s.first, layout); v != no {
		return v == yes
	}
	if s.lead != "" {
		switch s.from(layout).has(s.lead) {
		case maybe:
			return false
		case yes:
			s.take(layout + len(s.lead))
			s.first, s.lead = s.openers, ""
			return s.then(func() bool { return s.skipSpace() && s.then(s.atStart) })
		case no:
		}
	}
	if s.turn.Structured {
		s.openers, s.strays = nil, nil
	}
	return s.then(s.inText)
}

func (s *scanner) inText() bool {
	for s.in != "" {
		if n := s.span(len(s.in), func(c byte) bool { return !s.stops[c] }); n > 0 {
			s.pass(n)
			continue
		}
		if v := s.open(s.openers, 0); v != no {
			return v == yes
		}
		m, v := s.matchAny(s.noise)
		if v == no && !s.prose.mayMention() {
			m, v = s.matchAny(s.strays)
		}
		switch v {
		case maybe:
			return false
		case yes:
			s.take(m.length)
		case no:
			s.pass(1)
		}
	}
	return false
}

// pass forwards n bytes as text, which shows that tentative calls before them were only shown.
func (s *scanner) pass(n int) {
	if s.holding {
		s.release()
	}
	s.writeText(s.take(n))
}

func (s *scanner) writeText(text string) {
	s.prose.add(text)
	s.out.write(s.kind, text)
}

// find matches openers at an offset. Where only declared names count, or the name has characters that
// would end another, the declared names are tried.
func (s *scanner) find(openers []opener, offset int) (opener, match, verdict) {
	w := s.from(offset)
	for _, o := range openers {
		m, v := w.match(o.pattern, s.names)
		if v == no && !o.unmarked {
			m, v = w.match(o.pattern, nil)
		}
		if v != no {
			return o, m, v
		}
	}
	return opener{}, match{}, no
}

// open begins to read a call if one of the openers stands at the offset.
func (s *scanner) open(openers []opener, offset int) verdict {
	o, m, v := s.find(openers, offset)
	if v != yes {
		return v
	}
	if !s.holding {
		s.isBare = o.alone
		s.tentative = o.alone || s.resume == nil && (s.prose.shows() || s.kind == Reasoning)
	}
	s.holding, s.complete = true, false
	s.take(offset + m.length)
	if m.name != "" && !s.startCall(m.name, m.word, o.unmarked) {
		s.abandon()
		return yes
	}
	s.state = o.read(s, o.unmarked)
	return yes
}

func (s *scanner) lookUp(name string) (Tool, bool) {
	if i := slices.IndexFunc(s.turn.Tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return s.turn.Tools[i], true
	}
	return Tool{Name: name}, false
}

// usableID matches the ids that every dialect takes, and that are too long to be a mere count.
var usableID = regexp.MustCompile(`^[\w-]{6,40}$`)

// startCall announces a call, unless its name shows that it is none. The id is the model's, if it wrote one.
func (s *scanner) startCall(name, id string, unmarked bool) bool {
	if s.family.identify != nil {
		name, id = s.family.identify(s, name, id)
	} else if !usableID.MatchString(id) || s.ids[id] {
		id = "call_" + strings.ToLower(rand.Text())
	}
	tool, declared := s.lookUp(name)
	if name == "" || !declared && (unmarked || s.tentative) {
		return false
	}
	s.tool, s.ids[id] = tool, true
	s.calls++
	if !s.tentative {
		s.held = s.held[:0]
		s.holding = false
	}
	s.sink().add(Delta{Kind: CallStart, Text: name, ID: id})
	return true
}

func (s *scanner) sink() *output {
	if s.tentative {
		return &s.pending
	}
	return s.out
}

func (s *scanner) writeArguments(text string) { s.sink().write(Arguments, text) }

func (s *scanner) endCall() {
	s.sink().add(Delta{Kind: CallEnd})
	s.complete = true
}

// abandon stops reading something that is not a call, or a call whose arguments cannot be read.
func (s *scanner) abandon() bool {
	if !s.holding {
		return s.then(s.afterCall)
	}
	s.release()
	if s.resume != nil {
		return s.then(s.resume)
	}
	return s.then(s.inText)
}

// atBoundary tells whether a call's closer, another call or the end of the turn comes next.
func (s *scanner) atBoundary() verdict {
	if s.in == "" && s.ended {
		return yes
	}
	if m, v := s.match(s.family.closer, nil); v == maybe || m.length > 0 {
		return v
	}
	_, _, v := s.find(s.openers, 0)
	return v
}

// afterCall reads on from the end of a call's arguments.
func (s *scanner) afterCall() bool {
	if !s.skipSpace() {
		return false
	}
	if s.holding && s.isBare && s.family.channels != nil {
		return channelReader{s, s.family.channels}.afterBareCall()
	}
	if v := s.open(s.family.next, 0); v != no {
		return v == yes
	}
	if s.holding && s.isBare {
		if v := s.open(s.bare, 0); v != no {
			return v == yes
		}
	}
	m, v := window{in: s.in}.match(s.family.closer, nil)
	if v == maybe {
		return false // at the end, flush drops the unfinished closer
	}
	s.take(m.length)
	return s.then(s.afterCloser)
}

func (s *scanner) afterCloser() bool {
	if s.resume != nil {
		return s.then(s.resume)
	}
	return s.skipSpace() && s.then(s.inText)
}
