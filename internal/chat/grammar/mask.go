package grammar

import (
	"math"
	"math/bits"
	"slices"
)

// maxWork bounds the steps spent on one mask to some milliseconds. Past it, a token of several bytes is
// offered only if its way is already known, and past twice as much the first tokens found have to do.
const maxWork = 200_000

// stringRule is a rule that has positions inside a string.
type stringRule interface {
	// sketch returns a position that allows no more than f, and that many positions share.
	sketch(f frame) frame
	// plainRoom reports whether f takes exactly the plain tokens of up to n characters.
	plainRoom(f frame, mode mode) (n int, ok bool)
}

var (
	minusInfinity = float32(math.Inf(-1))
	refusedBlock  = [64]float32(slices.Repeat([]float32{minusInfinity}, 64))
)

// Mask sets the logits of refused tokens to minus infinity, and with them those of the few tokens that
// are allowed but not offered (see mode). Some logit is always left above that: an end token's, if the
// vocabulary cannot go on.
func (t *Matcher) Mask(logits []float32) {
	allowed := t.mask()
	for i := 0; i*64 < len(logits); i++ {
		block := logits[i*64 : min(i*64+64, len(logits))]
		if i >= len(allowed) || allowed[i] == 0 {
			copy(block, refusedBlock[:])
			continue
		}
		for rest := ^allowed[i] & (1<<len(block) - 1); rest != 0; rest &= rest - 1 {
			block[bits.TrailingZeros64(rest)] = minusInfinity
		}
	}
	if slices.ContainsFunc(logits, func(logit float32) bool { return logit > minusInfinity }) {
		return
	}
	// The caller had ruled out all that is allowed; the grammar wins.
	for i := range min(len(logits), 64*len(allowed)) {
		if allowed[i>>6]>>(i&63)&1 != 0 {
			logits[i] = 0
		}
	}
}

// mask returns the tokens to offer. The result is never written again.
func (t *Matcher) mask() bitset {
	m := t.lock()
	defer m.mu.Unlock()
	m.work = 0
	sketched := make([]*stack, len(t.at.stacks))
	for i, s := range t.at.stacks {
		if rule, ok := s.rule.(stringRule); ok {
			s = m.intern(rule.sketch(s.frame))
		}
		sketched[i] = s
	}
	sketched = sortStacks(sketched)
	for _, mode := range []mode{steering, sketching} {
		if allowed := m.mask(m.state(sketched, mode)); !allowed.isEmpty() {
			return allowed
		}
	}
	lastResort := newBitset(len(m.vocab.pieces))
	for _, token := range m.vocab.ends {
		lastResort.add(token)
	}
	return lastResort
}

func (m *Machine) mask(s *state) bitset {
	if s == refused || s.mask != nil {
		return s.mask
	}
	allowed := newBitset(len(m.vocab.pieces))
	m.addControls(s, allowed)
	whole := m.walk(m.vocab.special, s, allowed)

	var others []*stack
	for _, top := range s.stacks {
		if rule, ok := top.rule.(stringRule); ok {
			if n, ok := rule.plainRoom(top.frame, s.mode); ok {
				allowed.addAll(m.vocab.plainUpTo[min(n, reach)])
				continue
			}
		}
		others = append(others, top)
	}
	if m.walk(m.vocab.plain, m.state(others, s.mode), allowed) && whole {
		s.mask = allowed
		m.bytes += 8 * len(allowed)
	}
	return allowed
}

// addControls adds the end tokens and control tokens that may follow s.
func (m *Machine) addControls(s *state, allowed bitset) {
	if m.probe(s).ends {
		for _, token := range m.vocab.ends {
			allowed.add(token)
		}
	}
	if s.isFree {
		for _, token := range m.vocab.empty {
			allowed.add(token)
		}
		m.walk(m.vocab.controls, s, allowed)
		return
	}
	for token := range m.markers {
		if m.afterToken(s, token) != refused {
			allowed.add(token)
		}
	}
}

// walk adds the tokens of a trie that may follow from. It returns false if it had to leave some untried.
func (m *Machine) walk(nodes trie, from *state, allowed bitset) (whole bool) {
	if from == refused {
		return true
	}
	whole = true
	path := make([]*state, m.vocab.longest+1)
	path[0] = from
	for i := 0; i < len(nodes); {
		node := &nodes[i]
		next := path[node.depth].known(node.b)
		switch {
		case next != nil:
		case m.work < maxWork || node.depth == 0 && (m.work < 2*maxWork || allowed.isEmpty()):
			next = m.after(path[node.depth], node.b)
		default:
			next, whole = refused, false
		}
		if next == refused {
			i = int(node.skip)
			continue
		}
		if node.token >= 0 {
			allowed.add(node.token)
		}
		path[node.depth+1] = next
		i++
	}
	return whole
}
