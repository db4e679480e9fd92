package runtime

import "verbatim/runtime/internal/store"

const (
	// spanStep is the multiple to which the engine rounds up the span of attention.
	spanStep = 256
	// Moving a token out of the pool costs about as much as attending to it parkCost times, and moving it
	// out and back in compactCost times.
	parkCost    = 12
	compactCost = 32
	// deviceFactor is how much dearer moving is on a GPU, whose bus is far slower than its memory. It is an estimate.
	deviceFactor = 8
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
	factor := 1
	if c.OnDevice {
		factor = deviceFactor
	}
	switch {
	case idle > 0 && c.wastedAttention >= factor*parkCost*idle:
		c.parkIdle()
		c.wastedAttention = 0
	case idle == 0 && c.wastedAttention >= factor*compactCost*running:
		c.compact()
		c.wastedAttention = 0
	}
}

func roundUp(n, step int) int { return (n + step - 1) / step * step }

// parkIdle moves idle slots to the store. One that the store cannot hold stays, since prefilling it again costs more.
func (c *cache) parkIdle() {
	for _, s := range c.slots {
		if s.idle() && c.keep(s) {
			c.truncate(s, 0)
		}
	}
}

// closeHolesFor lets a sequence of so many tokens be restored into one run of cells. Otherwise a GPU gets a copy for
// each of its cells; compacting takes one for each run of the sequences that are there.
func (c *cache) closeHolesFor(tokens int) {
	if !c.OnDevice || c.used == c.span {
		return
	}
	held, runs := 0, 0
	for _, s := range c.slots {
		held += len(s.Tokens) // after compacting they share no cells
		runs += countRuns(s.cells)
	}
	if runs < tokens && held+tokens <= c.Cells {
		c.compact()
	}
}

func countRuns(cells []int32) (runs int) {
	for i, cell := range cells {
		if i == 0 || cell != cells[i-1]+1 {
			runs++
		}
	}
	return runs
}

// compact moves all slots to the bottom of the pool. A slot that the engine fails to move is prefilled again.
func (c *cache) compact() { c.refill(c.empty()) }

// empty takes every slot out of the pool, and returns what refill needs.
func (p *pool) empty() []*store.Snapshot {
	snapshots := make([]*store.Snapshot, len(p.slots))
	for i, s := range p.slots {
		snapshots[i] = p.takeOut(s)
	}
	return snapshots
}

func (p *pool) takeOut(s *slot) *store.Snapshot {
	if len(s.Tokens) == 0 {
		return nil
	}
	defer p.truncate(s, 0)
	return p.save(s)
}

func (p *pool) refill(snapshots []*store.Snapshot) {
	for i, s := range p.slots {
		p.restore(s, snapshots[i])
	}
}
