package runtime

import "verbatim/runtime/internal/store"

// restoreRatio is about how many tokens can be restored in the time that one is prefilled. A stored sequence is
// fetched only if that saves time.
const restoreRatio = 32

// cache finds the longest known prefix of a sequence, in the pool or in the store, and moves sequences between them.
type cache struct {
	*pool
	store *store.Store
	// wastedAttention counts the cells, over all rows since the last tidying, that no running sequence needed.
	wastedAttention int
}

// match is the best place to start a sequence from: a slot, a stored entry, or neither.
type match struct {
	length int
	slot   *slot
	entry  *store.Entry
}

func (c *cache) find(wanted []Token) (best match) {
	for _, s := range c.slots {
		length := s.Reusable(wanted, c.Rewind == RewindAnywhere)
		if length > best.length || length == best.length && length > 0 && s.ContinuedBy(length) && s.idle() {
			best = match{length: length, slot: s}
		}
	}
	if entry, length := c.store.Find(wanted); entry != nil && len(entry.Tokens) <= c.Cells && length-best.length > len(entry.Tokens)/restoreRatio {
		best = match{length: length, entry: entry}
	}
	return best
}

// cellsNeeded returns how many cells beyond those of running sequences a sequence takes, started from a match.
func cellsNeeded(q *sequence, m match, running []bool) int {
	needed := len(q.tokens)
	if m.entry != nil {
		return max(needed, len(m.entry.Tokens))
	}
	if m.slot != nil {
		for _, cell := range m.slot.cells[:m.length] {
			if running[cell] {
				needed--
			}
		}
	}
	return needed
}

// take returns a slot without an owner that holds the match, or less if the engine failed. It returns nil
// while the match is being read from disk. Some slot must have no owner.
func (c *cache) take(m match) (s *slot, tier store.Tier) {
	switch {
	case m.entry != nil:
		return c.takeStored(m)
	case m.slot == nil:
		return c.vacate(), store.Pool
	case m.slot.idle() && m.slot.ContinuedBy(m.length):
		s = m.slot
	case c.emptySlot() == nil && c.oldestIdle() == m.slot: // it would be the one to make way
		s = m.slot
		c.keep(s)
	default:
		s = c.vacate()
		c.fork(m.slot, s, m.length)
		return s, store.Pool
	}
	c.rewind(s, m.length)
	return s, store.Pool
}

func (c *cache) takeStored(m match) (*slot, store.Tier) {
	snapshot, tier := c.store.Fetch(m.entry, m.entry.ContinuedBy(m.length))
	if snapshot == nil {
		return nil, tier
	}
	if c.SpansPool { // first, so that the sequence lands low in the pool and in one piece
		c.parkIdle()
	}
	s := c.vacate()
	c.makeRoom(len(snapshot.Tokens))
	c.closeHolesFor(len(snapshot.Tokens))
	c.restore(s, snapshot)
	if len(s.Tokens) > 0 {
		c.rewind(s, m.length)
	}
	return s, tier
}

// vacate returns an empty slot. Some slot must have no owner.
func (c *cache) vacate() *slot {
	if s := c.emptySlot(); s != nil {
		return s
	}
	s := c.oldestIdle()
	c.evict(s)
	return s
}

// makeRoom evicts idle slots until so many cells are free, or none is left.
func (c *cache) makeRoom(cells int) {
	for c.free() < cells && c.oldestIdle() != nil {
		c.evictOldest()
	}
}

func (c *cache) evictOldest() bool {
	s := c.oldestIdle()
	if s != nil {
		c.evict(s)
	}
	return s != nil
}

func (c *cache) evict(s *slot) {
	c.keep(s)
	c.truncate(s, 0)
}

// keep puts a copy of a slot into the store, and reports whether that now holds one.
func (c *cache) keep(s *slot) bool {
	if !c.store.Fits(len(s.Tokens)) {
		return false
	}
	if c.store.Holds(s.Tokens) {
		return true
	}
	snapshot := c.save(s)
	return snapshot != nil && c.store.Put(snapshot)
}
