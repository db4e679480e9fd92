package grammar

import (
	"encoding/binary"
	"strings"
	"sync"
)

const (
	// maxCacheBytes bounds a Machine's states and masks. When it is reached they are all forgotten.
	maxCacheBytes = 16 << 20
	// The rough sizes of what is cached, map entries included.
	stackBytes, stateBytes, branchBytes = 320, 280, 128
	// internWork is the cost of a table look-up, in steps of a rule.
	internWork = 6
)

// Machine runs one rule over one vocabulary, as a deterministic automaton that it builds as far as it is
// used. It is safe for concurrent use, and its Matchers share what it has learnt.
type Machine struct {
	start   []*stack // the readings before the first token
	vocab   *Vocabulary
	markers map[int32]bool // the control tokens that may spell a literal

	mu     sync.Mutex // guards the fields below, and all states and stacks
	stacks map[frame]*stack
	states map[string]*state
	bytes  int
	ids    uint64
	ticks  uint64
	work   int
	idle   *stepper
	key    []byte
}

// state is a set of readings of the text so far.
type state struct {
	stacks []*stack
	mode   mode
	// next is indexed by a byte's two halves; nil is not yet known.
	next      [16]*[16]*state
	mask      bitset
	probed    bool
	ends      bool // the text is complete
	isFree    bool // any control token may follow
	forgotten bool
}

// refused is the state with no reading. It is shared, and never written.
var refused = &state{probed: true, ends: true}

// NewMachine returns a machine for a rule. Outside free text, only control tokens that occur in markers
// are allowed, and only to spell a literal.
func NewMachine(rule Rule, vocab *Vocabulary, markers string) *Machine {
	m := &Machine{vocab: vocab, markers: map[int32]bool{}}
	for _, node := range vocab.controls {
		if node.token >= 0 && strings.Contains(markers, vocab.pieces[node.token]) {
			m.markers[node.token] = true
		}
	}
	m.forget()
	m.start = []*stack{m.intern(frame{rule: rule, up: m.intern(frame{rule: finish{}})})}
	return m
}

// Skip makes matchers start after a text, and reports whether the rule allows it. It must precede Start.
func (m *Machine) Skip(text string) bool {
	for i := range len(text) {
		if m.bytes > maxCacheBytes {
			m.forget()
		}
		m.start = m.read(m.start, text[i:i+1], exact, false)
	}
	return len(m.start) > 0
}

// forget empties the cache. Stacks that matchers hold stay valid, since they never change.
func (m *Machine) forget() {
	for _, s := range m.states {
		s.next = [16]*[16]*state{}
		s.mask = nil
		s.forgotten = true
	}
	m.stacks = map[frame]*stack{}
	m.states = map[string]*state{}
	m.bytes = 0
}

func (m *Machine) intern(f frame) *stack {
	m.work += internWork
	s := m.stacks[f]
	if s == nil {
		m.ids++
		s = &stack{frame: f, id: m.ids}
		m.stacks[f] = s
		m.bytes += stackBytes + len(f.text) + len(f.seen)
	}
	return s
}

// state interns a set of readings, which is ordered by id.
func (m *Machine) state(stacks []*stack, mode mode) *state {
	if len(stacks) == 0 {
		return refused
	}
	m.key = append(m.key[:0], byte(mode))
	for _, s := range stacks {
		m.key = binary.AppendUvarint(m.key, s.id)
	}
	s := m.states[string(m.key)]
	if s == nil {
		s = &state{stacks: stacks, mode: mode}
		m.states[string(m.key)] = s
		m.bytes += stateBytes + 12*len(stacks)
	}
	return s
}

// known returns the state after b, or nil if it has not been worked out.
func (s *state) known(b byte) *state {
	if branch := s.next[b>>4]; branch != nil {
		return branch[b&15]
	}
	return nil
}

// after returns the state after b. S is not refused.
func (m *Machine) after(s *state, b byte) *state {
	if next := s.known(b); next != nil {
		return next
	}
	if s.next[b>>4] == nil {
		s.next[b>>4] = new([16]*state)
		m.bytes += branchBytes
	}
	next := m.state(m.advance(s.stacks, int(b), s.mode, false), s.mode)
	s.next[b>>4][b&15] = next
	return next
}

// probe fills in ends and isFree.
func (m *Machine) probe(s *state) *state {
	if !s.probed {
		s.probed = true
		s.ends = len(m.advance(s.stacks, endOfText, s.mode, false)) > 0
		s.isFree = len(m.advance(s.stacks, anyControl, s.mode, false)) > 0
	}
	return s
}

// afterToken returns the state after a token that is not an end token.
func (m *Machine) afterToken(s *state, token int32) *state {
	piece := m.vocab.pieces[token]
	if m.vocab.kinds[token] != TextToken && !m.probe(s).isFree {
		if !m.markers[token] {
			return refused
		}
		return m.state(m.read(s.stacks, piece, s.mode, true), s.mode)
	}
	for i := 0; i < len(piece) && s != refused; i++ {
		s = m.after(s, piece[i])
	}
	return s
}

// Matcher follows one text. One goroutine uses it at a time.
type Matcher struct {
	machine *Machine
	at      *state
}

// Start returns a matcher at the beginning of a text.
func (m *Machine) Start() *Matcher {
	m.mu.Lock()
	defer m.mu.Unlock()
	return &Matcher{m, m.state(m.start, exact)}
}

// lock takes the machine, and keeps its cache in bounds: nothing is forgotten in the middle of a call.
func (t *Matcher) lock() *Machine {
	m := t.machine
	m.mu.Lock()
	if m.bytes > maxCacheBytes {
		m.forget()
	}
	if t.at.forgotten {
		t.at = m.state(t.at.stacks, exact)
	}
	return m
}

// Allows reports whether a token may come next.
func (t *Matcher) Allows(token int32) bool {
	m := t.lock()
	defer m.mu.Unlock()
	switch {
	case !m.vocab.has(token):
		return false
	case m.vocab.kinds[token] == EndToken:
		return m.probe(t.at).ends
	}
	return m.afterToken(t.at, token) != refused
}

// Accept moves past a token. After an end token, or one that is not allowed, only end tokens are.
func (t *Matcher) Accept(token int32) {
	m := t.lock()
	defer m.mu.Unlock()
	if m.vocab.has(token) && m.vocab.kinds[token] != EndToken {
		t.at = m.afterToken(t.at, token)
	} else {
		t.at = refused
	}
}

// Forced returns up to limit bytes to which a mask would leave no alternative.
func (t *Matcher) Forced(limit int) string {
	m := t.lock()
	defer m.mu.Unlock()
	m.work = 0
	var forced []byte
	for s := m.state(t.at.stacks, steering); len(forced) < limit && !m.probe(s).ends; {
		b, ok := m.onlyByte(s)
		if !ok {
			break
		}
		forced = append(forced, b)
		s = m.after(s, b)
	}
	return string(forced)
}

func (m *Machine) onlyByte(s *state) (only byte, found bool) {
	for b := range 256 {
		if m.work > maxWork/8 {
			return 0, false
		}
		if m.after(s, byte(b)) != refused {
			if found {
				return 0, false
			}
			only = byte(b)
			found = true
		}
	}
	return only, found
}
