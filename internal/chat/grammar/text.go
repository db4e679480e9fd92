package grammar

import "slices"

// language is a set of strings: those of an automaton that are within limits on their length. The limits
// are counted, not unrolled. A position in it is a state and a length.
type language struct {
	*dfa
	min, max int32 // min is 0 unless the automaton is anyString
}

var anyText = language{anyString, 0, unbounded}

// newLanguage returns false if the minimum takes too many states; the result then goes without it.
func newLanguage(b *budget, d *dfa, least, most int32) (language, bool) {
	switch {
	case d == anyString:
		return language{d, least, most}, true
	case least > d.shortest[0]:
		long := longEnough(b, d, least)
		if long == nil {
			return language{d, 0, most}, false
		}
		d = long
	}
	return language{d, 0, most}, true
}

func (l language) isEmpty() bool { return l.dfa.isEmpty() || max(l.min, l.shortest[0]) > l.max }

func (l language) ends(at, length int32) bool { return l.dfa.ends(at) && length >= l.min }

// longer returns length plus one, unless no limit would notice.
func (l language) longer(length int32) int32 {
	if l.max == unbounded && length >= l.min {
		return length
	}
	return length + 1
}

func (l language) canTake(e edge, length int32) bool { return length+1+l.shortest[e.to] <= l.max }

// continues reports whether a string can go on with a character in s.
func (l language) continues(at, length int32, s span) bool {
	return at >= 0 && slices.ContainsFunc(l.within(at, s), func(e edge) bool { return l.canTake(e, length) })
}

// count returns how many strings go on from a position, or any number from enough upwards.
func (l language) count(at, length int32, enough int) int {
	n := 0
	if l.ends(at, length) {
		n = 1
	}
	if n >= enough {
		return n
	}
	return n + l.countFrom(at, length, anyRune, enough-n)
}

// countFrom is count for the strings whose next character is in s.
func (l language) countFrom(at, length int32, s span, enough int) int {
	edges := l.within(at, s)
	width := func(e edge) int { return int(min(e.hi, s.hi) - max(e.lo, s.lo) + 1) }
	n := 0
	for _, e := range edges {
		if l.canTake(e, length) {
			n += width(e)
		}
	}
	for _, e := range edges {
		if n < enough && l.canTake(e, length) {
			n += width(e) * (l.count(e.to, length+1, enough-n+1) - 1)
		}
	}
	return n
}

func (l language) has(s string) bool {
	var at, length int32
	for _, r := range s {
		at = l.next(at, r)
		length++
	}
	return l.ends(at, length) && length <= l.max
}

// nearLimit returns a length that leaves no more room than one token needs.
func (l language) nearLimit(at, length int32) int32 {
	if l.max == unbounded || length < l.min || at < 0 {
		return length
	}
	return max(length, l.max-l.shortest[at]-reach)
}

// text is the inside of a string, or a number. It keeps its position in at and length, the bytes of an
// unfinished character in pending, and in mark how much of the spelling's ban the text ends with.
type text struct {
	language
	spelling
	closer Rule // nil for a text with no quotes
	// followers are banned too, where a string ends only by what follows it. The frame's text holds the start of one.
	followers []string
}

// quoting is a way to write a string.
type quoting struct {
	open, close string
	spelling
}

func (q quoting) rule(l language) Rule {
	return Words(map[string]Rule{q.open: &text{language: l, spelling: q.spelling, closer: Literal(q.close)}})
}

const maxNameLength = 128

// Name matches a name of letters, digits and _.- that is not one of except.
func Name(except []string) Rule {
	b := &budget{left: unbounded}
	except = slices.DeleteFunc(slices.Clone(except), func(name string) bool {
		return !language{anyName(), 0, maxNameLength}.has(name)
	})
	return &text{language: language{filter(b, anyName(), oneOfStrings(b, except), false), 0, maxNameLength}}
}

// Digits matches a decimal number of up to nine digits.
func Digits() Rule { return &text{language: language{anyIndex(), 0, unbounded}} }

// Label matches up to 40 letters, digits, _ and -.
func Label() Rule { return &text{language: language{anyLabel(), 0, 40}} }

// CallID matches nine letters or digits.
func CallID() Rule { return &text{language: language{anyCallID(), 0, unbounded}} }

var (
	anyName   = builtin(`\w[\w.-]*`)
	anyLabel  = builtin(`[\w-]+`)
	anyIndex  = builtin(`0|[1-9]\d{0,8}`)
	anyCallID = builtin(`[A-Za-z0-9]{9}`)
)

func (t *text) step(x *stepper, f frame) {
	if f.pending == "" && t.ends(f.at, f.length) {
		switch {
		case t.closer == nil:
			x.resume(f.up)
		case f.mark == 0 || t.ban[0] != t.ban[len(t.ban)-1]: // a fourth quote would close three early
			x.enter(t.closer, f.up)
		}
	}
	unescaped := x.symbol >= 0 && (f.pending == "" || f.pending[0] != '\\')
	if unescaped && t.followers != nil && !t.avoidsFollowers(x, &f) {
		return
	}
	if unescaped && t.ban != "" {
		if f.mark > 0 || x.symbol == int(t.ban[0]) {
			f.mark = int32(overlap(t.ban[:f.mark]+x.byteText(), t.ban))
		}
		if int(f.mark) == len(t.ban) {
			return
		}
	}
	at, length := f.at, f.length
	c, ok := t.read(x, &f, func(s span) bool { return t.continues(at, length, s) })
	if !ok {
		return
	}
	if c.whole {
		f.at = t.next(at, c.spans[0].lo)
		f.length = t.longer(length)
	}
	x.emit(f)
}

func (t *text) avoidsFollowers(x *stepper, f *frame) bool {
	tail := f.text + x.byteText()
	f.text = ""
	for _, follower := range t.followers {
		n := overlap(tail, follower)
		if n == len(follower) {
			return false
		}
		if n > len(f.text) {
			f.text = follower[:n]
		}
	}
	return true
}

func (t *text) sketch(f frame) frame {
	if f.pending == "" {
		f.length = t.nearLimit(f.at, f.length)
	}
	return f
}

func (t *text) plainRoom(f frame, _ mode) (int, bool) {
	if t.dfa != anyString || f.pending != "" || f.mark != 0 || t.ban == "" || isPlain(t.ban[0]) {
		return 0, false
	}
	closer, ok := t.closer.(*words)
	return int(t.max - f.length), ok && !isPlain(closer.texts[0][0])
}
