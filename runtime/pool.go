package runtime

import (
	"slices"

	"verbatim/internal/vision"
	"verbatim/runtime/internal/store"
)

// maxCheckpoints bounds the checkpoints of one slot.
const maxCheckpoints = 8

// slot is one sequence in the engine's pool. Without an owner it is idle: cache, or empty.
type slot struct {
	store.Prefix
	id       int
	cells    []int32 // where the engine keeps each token
	lag      int     // by which its tokens outnumber its positions
	owner    *sequence
	lastUsed uint64
}

func (s *slot) idle() bool { return s.owner == nil && len(s.Tokens) > 0 }

// position returns that of the token after so many.
func (s *slot) position(length int) int { return length - s.lag + vision.Lag(s.Tokens[length:]) }

// pool changes the engine's slots and keeps the books on them. Like the engine it gives a token the lowest
// free cell, and lets slots share cells.
type pool struct {
	Shape
	engine Engine
	slots  []*slot
	users  []uint16 // how many slots hold each cell
	used   int
	lowest int // no cell below it is free
	span   int // no cell at or above it is used
}

func newPool(engine Engine) *pool {
	p := &pool{Shape: engine.Shape(), engine: engine}
	p.users = make([]uint16, p.Cells)
	for id := range p.Slots {
		p.slots = append(p.slots, &slot{id: id})
	}
	return p
}

func (p *pool) free() int { return p.Cells - p.used }

// record books tokens that the engine has appended to a slot.
func (p *pool) record(s *slot, tokens ...Token) {
	for range tokens {
		for p.users[p.lowest] > 0 {
			p.lowest++
		}
		p.users[p.lowest] = 1
		s.cells = append(s.cells, int32(p.lowest))
		p.span = max(p.span, p.lowest+1)
	}
	p.used += len(tokens)
	s.lag += vision.Lag(tokens)
	s.Tokens = append(s.Tokens, tokens...)
}

// forget books that the engine has dropped the end of a slot.
func (p *pool) forget(s *slot, length int) {
	for _, cell := range s.cells[length:] {
		p.users[cell]--
		if p.users[cell] == 0 {
			p.used--
			p.lowest = min(p.lowest, int(cell))
		}
	}
	for p.span > 0 && p.users[p.span-1] == 0 {
		p.span--
	}
	s.lag -= vision.Lag(s.Tokens[length:])
	s.Tokens = s.Tokens[:length]
	s.cells = s.cells[:length]
	s.Checkpoints = slices.DeleteFunc(s.Checkpoints, func(c store.Checkpoint) bool { return c.Length > length })
}

func (p *pool) truncate(s *slot, length int) {
	if length == 0 || length < len(s.Tokens) {
		p.engine.Truncate(s.id, s.position(length))
		p.forget(s, length)
	}
}

// rewind takes a slot back to a length that its Reusable gave. If the engine fails, the slot is left empty.
func (p *pool) rewind(s *slot, length int) {
	if p.Rewind == RewindAnywhere || length == 0 || length == len(s.Tokens) {
		p.truncate(s, length)
		return
	}
	p.rollBack(s, length)
}

// takeBack undoes the last batch's part in a slot, which had so many tokens before. It may drop more.
func (p *pool) takeBack(s *slot, length int) {
	if p.Rewind == RewindNever || vision.IsInside(s.Tokens, length) {
		p.rewind(s, s.Reusable(s.Tokens[:length], p.Rewind == RewindAnywhere))
	} else {
		p.truncate(s, length)
	}
}

func (p *pool) rollBack(s *slot, length int) {
	if state := s.CheckpointAt(length); state == nil || p.engine.Rollback(s.id, s.position(length), state) != nil {
		p.truncate(s, 0)
		return
	}
	p.forget(s, length)
}

// fork makes an empty slot share the start of another, up to a length that its Reusable gave. If the engine
// fails, the slot stays empty.
func (p *pool) fork(from, to *slot, length int) {
	copied := length
	if p.Rewind != RewindAnywhere {
		copied = len(from.Tokens)
		if length == copied {
			p.checkpoint(from)
		}
	}
	p.engine.Copy(from.id, to.id, from.position(copied))
	to.lag = copied - from.position(copied)
	to.Tokens = append(to.Tokens, from.Tokens[:copied]...)
	to.cells = append(to.cells, from.cells[:copied]...)
	to.Checkpoints = slices.Clone(from.Checkpoints)
	for _, cell := range to.cells {
		p.users[cell]++
	}
	if p.Rewind != RewindAnywhere {
		p.rollBack(to, length)
	}
}

// checkpoint makes a slot's present length one that it can return to. A failure only costs that.
func (p *pool) checkpoint(s *slot) {
	if s.CheckpointAt(len(s.Tokens)) != nil {
		return
	}
	state, err := p.engine.Checkpoint(s.id)
	if err != nil {
		return
	}
	if len(s.Checkpoints) == maxCheckpoints {
		s.dropCheckpoint()
	}
	s.Checkpoints = append(s.Checkpoints, store.Checkpoint{Length: len(s.Tokens), State: state})
}

// save returns nil if the engine fails.
func (p *pool) save(s *slot) *store.Snapshot {
	state, err := p.engine.Save(s.id)
	if err != nil {
		return nil
	}
	prefix := store.Prefix{Tokens: slices.Clone(s.Tokens), Checkpoints: slices.Clone(s.Checkpoints), Settled: s.Settled}
	return &store.Snapshot{Prefix: prefix, State: state}
}

// restore fills an empty slot. If there is no room or the engine fails, the slot stays empty.
func (p *pool) restore(s *slot, snapshot *store.Snapshot) {
	if snapshot == nil || len(snapshot.Tokens) > p.free() {
		return
	}
	if p.engine.Restore(s.id, snapshot.State) != nil {
		p.truncate(s, 0)
		return
	}
	p.record(s, snapshot.Tokens...)
	s.Checkpoints = slices.Clone(snapshot.Checkpoints)
}

// cellsOfRunning returns the set of cells that running sequences hold, and its size.
func (p *pool) cellsOfRunning() (held []bool, count int) {
	held = make([]bool, p.span)
	for _, s := range p.slots {
		if s.owner == nil {
			continue
		}
		for _, cell := range s.cells {
			if !held[cell] {
				held[cell] = true
				count++
			}
		}
	}
	return held, count
}

// oldestIdle returns the idle slot that was used longest ago, or nil.
func (p *pool) oldestIdle() (oldest *slot) {
	for _, s := range p.slots {
		if s.idle() && (oldest == nil || s.lastUsed < oldest.lastUsed) {
			oldest = s
		}
	}
	return oldest
}

// emptySlot returns a slot that has no owner and no tokens, or nil.
func (p *pool) emptySlot() *slot {
	for _, s := range p.slots {
		if s.owner == nil && len(s.Tokens) == 0 {
			return s
		}
	}
	return nil
}
