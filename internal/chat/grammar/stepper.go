package grammar

import (
	"cmp"
	"slices"
)

// Symbols other than bytes. They only probe: a rule answers yes by emitting any frame.
const (
	endOfText  = -1
	anyControl = -2 // a control token that is no marker
)

// mode tells what a step is for. Each mode takes no more than the one before it.
type mode uint8

const (
	// exact follows the text that was really written.
	exact mode = iota
	// sketching looks one token ahead, so it forgets what a token cannot reach: far limits, and the text of
	// a new key. Far fewer states are then distinct.
	sketching
	// steering also leaves out what a model should write only unprompted: the start of reasoning, needless
	// escapes, and undeclared keys unless the schema asks for them and has all that it requires.
	steering
)

// maxReadings bounds how many readings of an ambiguous text are followed. Each can be completed by itself,
// so dropping some narrows the choice but leaves the output valid.
const maxReadings = 512

// mergeDepth is how far down readings are joined. One step pushes fewer frames than this.
const mergeDepth = 6

// stepper offers one symbol to a set of frames and collects what follows.
type stepper struct {
	machine *Machine
	symbol  int
	mode    mode
	control bool // the byte is part of a control token, which data may not hold
	tick    uint64

	out       []frame
	committed []frame // replaces out, unless it is empty
}

var byteTexts = func() (texts [256]string) {
	for b := range texts {
		texts[b] = string([]byte{byte(b)})
	}
	return texts
}()

func (x *stepper) byteText() string { return byteTexts[x.symbol] }

func (x *stepper) emit(f frame) { x.out = append(x.out, f) }

func (x *stepper) emitStack(s *stack) { x.out = appendForks(x.out, s) }

// appendForks appends the frames that s stands for: its own, or those of a fork's branches.
func appendForks(frames []frame, s *stack) []frame {
	for ; s.rule == (fork{}) && len(frames) < maxReadings; s = s.up {
		frames = appendForks(frames, s.link)
	}
	return append(frames, s.frame)
}

func (x *stepper) step(f frame) {
	x.machine.work++
	f.rule.step(x, f)
}

func (x *stepper) enter(r Rule, up *stack) { x.step(frame{rule: r, up: up}) }

func (x *stepper) resume(s *stack) {
	if s.visited != x.tick {
		s.visited = x.tick
		x.step(s.frame)
	}
}

// call enters r and goes on at back. Most symbols are refused at once, so it first tries to tell that
// without interning back.
func (x *stepper) call(r Rule, back frame) {
	switch r := r.(type) {
	case *space:
		if !isSpace(x.symbol) {
			x.step(back)
			return
		}
	case *sequence:
		if len(r.parts) == 0 {
			x.step(back)
			return
		}
	}
	if mayBegin(r, x.symbol) {
		x.enter(r, x.machine.intern(back))
	}
}

// mayBegin is false only if r cannot take the symbol.
func mayBegin(r Rule, symbol int) bool {
	switch r := r.(type) {
	case *words:
		return len(r.texts) > 1 || r.texts[0] == "" || int(r.texts[0][0]) == symbol
	case *sequence:
		return len(r.parts) == 0 || mayBegin(r.parts[0], symbol)
	}
	return true
}

// replay emits what follows from reading text at f.
func (x *stepper) replay(text string, f frame) {
	for _, s := range x.machine.read([]*stack{x.machine.intern(f)}, text, x.mode, false) {
		x.emit(s.frame)
	}
}

// read returns the readings that follow from text, without the cache.
func (m *Machine) read(from []*stack, text string, mode mode, control bool) []*stack {
	for i := 0; i < len(text) && len(from) > 0; i++ {
		from = m.advance(from, int(text[i]), mode, control)
	}
	return from
}

// advance returns the readings that follow from one symbol, ordered by id.
func (m *Machine) advance(from []*stack, symbol int, mode mode, control bool) []*stack {
	x := m.idle
	m.idle = nil
	if x == nil { // a replay nests steppers
		x = new(stepper)
	}
	m.ticks++
	*x = stepper{machine: m, symbol: symbol, mode: mode, control: control, tick: m.ticks, out: x.out[:0]}
	for _, s := range from {
		x.resume(s)
	}
	m.idle = x
	if len(x.committed) > 0 {
		return m.merge(x.committed, mergeDepth)
	}
	return m.merge(x.out, mergeDepth)
}

// merge interns frames, joining those that differ only in what lies below them.
func (m *Machine) merge(frames []frame, depth int) []*stack {
	switch len(frames) {
	case 0:
		return nil
	case 1:
		return []*stack{m.intern(frames[0])}
	}
	var tops []frame
	below := make(map[frame][]*stack)
	for _, f := range frames[:min(len(frames), maxReadings)] {
		m.work += internWork
		up := f.up
		f.up = nil
		ups, known := below[f]
		if !known {
			tops = append(tops, f)
		}
		below[f] = append(ups, up)
	}
	merged := make([]*stack, len(tops))
	for i, f := range tops {
		ups := sortStacks(below[f])
		if len(ups) > 1 && depth > 0 {
			var next []frame
			for _, up := range ups {
				next = appendForks(next, up)
			}
			ups = m.merge(next, depth-1)
		}
		f.up = ups[0]
		for _, up := range ups[1:] {
			f.up = m.intern(frame{rule: fork{}, up: f.up, link: up})
		}
		merged[i] = m.intern(f)
	}
	return sortStacks(merged)
}

func sortStacks(stacks []*stack) []*stack {
	slices.SortFunc(stacks, func(a, b *stack) int {
		if a == b { // also the nil below finish
			return 0
		}
		return cmp.Compare(a.id, b.id)
	})
	return slices.Compact(stacks)
}
