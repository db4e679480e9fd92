// Package grammar holds generated text to a grammar, byte by byte.
//
// A Compiler turns a JSON Schema into a Rule; the combinators in this file put rules into a larger syntax;
// a Machine runs a rule over a vocabulary. Every rule keeps one invariant: it takes a byte only if the text
// can still be completed, so a Matcher never has to look ahead and never meets a dead end.
package grammar

import (
	"maps"
	"slices"
	"sort"
)

// Rule is a set of texts. Rules are immutable once built.
type Rule interface {
	// step offers x's symbol to the rule at position f. The rule emits each position that follows from
	// taking it, and hands it on to f.up if the rule may end here.
	step(x *stepper, f frame)
}

// frame is a position in a rule. With only rule and up set it is the rule's start; each rule documents the
// other fields that it uses. Equal frames have equal futures, which is what lets a Machine cache.
type frame struct {
	rule Rule
	up   *stack // where to go on when the rule ends
	link *stack

	phase, at, length, mark, count int32
	text, pending, seen            string
}

// stack is an interned frame.
type stack struct {
	frame
	id      uint64
	visited uint64 // the tick of the last stepper that resumed here
}

// Ref is a rule that is defined later, for recursion. It must take a byte before it reaches itself.
type Ref struct{ Rule Rule }

func (r *Ref) step(x *stepper, f frame) { x.enter(r.Rule, f.up) }

// sequence uses phase as the index of its next part.
type sequence struct{ parts []Rule }

// Sequence matches its parts in order.
func Sequence(parts ...Rule) Rule {
	if len(parts) == 1 {
		return parts[0]
	}
	return &sequence{parts}
}

func (s *sequence) step(x *stepper, f frame) {
	switch left := s.parts[f.phase:]; len(left) {
	case 0:
		x.resume(f.up)
	case 1:
		x.enter(left[0], f.up)
	default:
		f.phase++
		x.call(left[0], f)
	}
}

type choice struct{ options []Rule }

// Choice matches any of its options. With none it matches nothing, and may only stand in another Choice.
func Choice(options ...Rule) Rule {
	if len(options) == 1 {
		return options[0]
	}
	return &choice{options}
}

func (c *choice) step(x *stepper, f frame) {
	for _, option := range c.options {
		x.enter(option, f.up)
	}
}

type repetition struct{ body Rule }

// Repeat matches body any number of times. Body must not match the empty text.
func Repeat(body Rule) Rule { return &repetition{body} }

func (r *repetition) step(x *stepper, f frame) {
	x.call(r.body, f)
	x.resume(f.up)
}

// words uses phase as the number of bytes read, and texts[at:len(texts)-mark] as the words still possible.
type words struct {
	texts     []string // sorted
	then      []Rule   // what follows each, or nil
	voluntary bool
}

// Literal matches one text. Control tokens may spell it.
func Literal(text string) Rule { return Words(map[string]Rule{text: nil}) }

// Voluntary is a Literal that the model may write of its own accord, but that a mask offers only when
// nothing else is left.
func Voluntary(text string) Rule {
	return &words{texts: []string{text}, then: []Rule{nil}, voluntary: true}
}

// Words matches any key and then its rule, which may be nil. A step costs the logarithm of their number.
func Words(then map[string]Rule) Rule {
	if len(then) == 0 {
		return Choice()
	}
	w := &words{texts: slices.Sorted(maps.Keys(then))}
	for _, text := range w.texts {
		w.then = append(w.then, then[text])
	}
	return w
}

func (w *words) step(x *stepper, f frame) {
	if w.voluntary && x.mode == steering {
		return
	}
	read := int(f.phase)
	lo := int(f.at)
	hi := len(w.texts) - int(f.mark)
	if len(w.texts[lo]) == read {
		if w.then[lo] != nil {
			x.enter(w.then[lo], f.up)
		} else {
			x.resume(f.up)
		}
		lo++
	}
	lo += sort.Search(hi-lo, func(i int) bool { return int(w.texts[lo+i][read]) >= x.symbol })
	hi = lo + sort.Search(hi-lo, func(i int) bool { return int(w.texts[lo+i][read]) > x.symbol })
	switch {
	case lo == hi:
	case hi-lo > 1 || len(w.texts[lo]) > read+1:
		f.phase++
		f.at = int32(lo)
		f.mark = int32(len(w.texts) - hi)
		x.emit(f)
	case w.then[lo] != nil:
		x.emit(frame{rule: w.then[lo], up: f.up})
	default:
		x.emitStack(f.up)
	}
}

const maxBlanks = 32

// space counts newlines in count and blanks in length.
type space struct {
	newlines  int32
	voluntary bool
}

var (
	// Space matches optional white space, up to one newline and 32 blanks.
	Space Rule = &space{newlines: 1}
	// Margin is the white space that models put around reasoning. It is like Space, but may hold an empty
	// line, and masks do not offer it.
	Margin Rule = &space{newlines: 2, voluntary: true}
)

// VoluntarySpace is like Space with another number of newlines, but masks do not offer it.
func VoluntarySpace(newlines int32) Rule { return &space{newlines: newlines, voluntary: true} }

func isSpace(symbol int) bool {
	return symbol == ' ' || symbol == '\n' || symbol == '\t' || symbol == '\r'
}

func (s *space) step(x *stepper, f frame) {
	x.resume(f.up)
	if !isSpace(x.symbol) || s.voluntary && x.mode == steering {
		return
	}
	if x.symbol == '\n' {
		f.count++
	} else {
		f.length++
	}
	if f.count <= s.newlines && f.length <= maxBlanks {
		x.emit(f)
	}
}

// fork goes on at both up and link. It lets readings that differ only further down share their top, so
// that nested ambiguity does not multiply them.
type fork struct{}

func (fork) step(x *stepper, f frame) {
	x.resume(f.up)
	x.resume(f.link)
}

// finish lies at the bottom of every stack.
type finish struct{}

func (finish) step(x *stepper, f frame) {
	if x.symbol == endOfText {
		x.emit(f)
	}
}
