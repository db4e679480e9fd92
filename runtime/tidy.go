package runtime

import "verbatim/runtime/internal/store"

const (
	// spanStep is the multiple to which the engine rounds up the span of attention.
	spanStep = 256
	// Moving a token out of the pool costs about as much as attending to it parkCost times, and moving it
	// out and back in compactCost times.
	parkCost    = 12
	compactCost = 32
)

// tidy keeps running sequences from paying for cells that are not theirs, on an engine whose attention spans
// the pool. It is called before each step with the rows still to decode, adds up what they waste, and acts
// once that equals the cost of acting: first idle slots go to the store, then running ones move down.
func (c *cache) tidy(rows int) {
	if !c.SpansPool {
		return
	}
	running, idle := 0, 0
	for _, s := range c.slots {
		if s.owner != nil {
			running += len(s.Tokens)
		} else {
			idle += len(s.Tokens)
		}
	}
	needed := running
	if idle > 0 {
		_, needed = c.cellsOfRunning()
	}
	waste := roundUp(max(c.span, c.used+rows), spanStep) - roundUp(needed+rows, spanStep)
	if waste <= 0 {
		c.wastedAttention = 0
		return
	}
	c.wastedAttention += waste * rows
	switch {
	case idle > 0 && c.wastedAttention >= parkCost*idle:
		c.parkIdle()
		c.wastedAttention = 0
	case idle == 0 && c.wastedAttention >= compactCost*running:
		c.compact()
		c.wastedAttention = 0
	}
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// parkIdle moves idle slots to the store. One that the store cannot hold stays, since prefilling it again costs more.
func (c *cache) parkIdle() {
	for _, s := range c.slots {
		if s.idle() && c.store.Fits(len(s.Tokens)) {
			c.evict(s)
		}
	}
}

// compact moves all slots to the bottom of the pool. A slot that the engine fails to move is prefilled again.
func (c *cache) compact() {
	snapshots := make([]*store.Snapshot, len(c.slots))
	for i, s := range c.slots {
		if len(s.Tokens) > 0 {
			snapshots[i] = c.save(s)
			c.truncate(s, 0)
		}
	}
	for i, s := range c.slots {
		c.restore(s, snapshots[i])
	}
}
