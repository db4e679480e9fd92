package runtime

import "verbatim/runtime/internal/store"

// Stats describe a scheduler as of its last step. The token counts only grow.
type Stats struct {
	Running, Waiting    int // sequences
	PoolCells, PoolUsed int
	RAMBytes, DiskBytes int64

	// Prompt tokens, by where they came from.
	Read, FromPool, FromRAM, FromDisk int64
	Drafted, Accepted                 int64
	Encoded                           int64 // pictures
	Preempted                         int64 // times that a sequence had to wait for room in the pool
}

// Stats returns the current figures.
func (s *Scheduler) Stats() Stats {
	s.mu.Lock()
	stats := s.published
	stats.Waiting += len(s.inbox)
	s.mu.Unlock()
	if s.embedder != nil { // one request has the engine
		stats.Waiting = max(0, int(s.streams.Load())-1)
	}
	stats.PoolCells = s.cache.Cells
	stats.RAMBytes, stats.DiskBytes = s.cache.store.Usage()
	return stats
}

func (s *Scheduler) publish() {
	s.stats.Running = len(s.running)
	s.stats.Waiting = len(s.waiting)
	s.stats.PoolUsed = s.cache.used
	s.mu.Lock()
	s.published = s.stats
	s.mu.Unlock()
}

func (s *Stats) countHit(tier store.Tier, tokens int) {
	switch tier {
	case store.Pool:
		s.FromPool += int64(tokens)
	case store.RAM:
		s.FromRAM += int64(tokens)
	case store.Disk:
		s.FromDisk += int64(tokens)
	}
}
