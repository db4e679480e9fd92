package runtime

import (
	"slices"

	"verbatim/internal/vision"
	"verbatim/runtime/internal/store"
)

const (
	// lookahead is how many waiting sequences may be passed over in one step, and maxPassed how often one
	// that lacks room is passed before the rest wait behind it.
	lookahead = 16
	maxPassed = 16
	// headroom is the cells per running sequence that admission leaves for their replies, so that a sequence
	// is not preempted as soon as it has started.
	headroom = 16
	// worthSharing is the fewest tokens for which a sequence waits until another has prefilled them.
	worthSharing = 8
	// worthStopping is the fewest tokens that those who wait for a shared prefix are spared by ending a chunk there.
	worthStopping = 64
	// checkpointGap is the fewest tokens between two checkpoints of one prompt.
	checkpointGap = 16
)

// admit gives free slots to waiting sequences, oldest first, but to a stream that has none before one that has some.
func (s *Scheduler) admit() {
	s.makeWay()
	var cramped []*sequence
	skipped := 0
	for _, streamRuns := range []bool{false, true} {
		for i := 0; i < len(s.waiting) && len(s.running) < s.cache.Slots && skipped < lookahead; i++ {
			q := s.waiting[i]
			if q.stream.stalled.Load() || s.runs(q.stream) != streamRuns {
				continue
			}
			switch s.place(q) {
			case placed:
				s.waiting = slices.Delete(s.waiting, i, i+1)
				i--
				for _, older := range cramped {
					older.passed++
				}
				continue
			case lacksRoom:
				if q.passed >= maxPassed {
					return
				}
				cramped = append(cramped, q)
			}
			skipped++
		}
	}
}

// makeWay suspends a stream's spare sequences while the oldest stream that runs none lacks a slot or room.
func (s *Scheduler) makeWay() {
	for s.spare() != nil {
		i := slices.IndexFunc(s.waiting, func(q *sequence) bool { return !q.stream.stalled.Load() && !s.runs(q.stream) })
		if i < 0 {
			return
		}
		q := s.waiting[i]
		if len(s.running) < s.cache.Slots && s.hasRoom(q, s.cache.find(q.wanted())) {
			return
		}
		s.suspend(s.spare())
	}
}

// spare returns the youngest sequence of the stream that runs the most, or nil if none runs several.
func (s *Scheduler) spare() (youngest *sequence) {
	if len(s.waiting) == 0 {
		return nil
	}
	counts := map[*Stream]int{}
	most := 2
	for _, q := range s.running {
		counts[q.stream]++
		if counts[q.stream] >= most {
			youngest, most = q, counts[q.stream]
		}
	}
	return youngest
}

// endTurn sends a stream that no longer runs to the back of the queue, so that its sequences cannot hand one slot on
// among themselves.
func (s *Scheduler) endTurn(stream *Stream) {
	if s.runs(stream) {
		return
	}
	for _, q := range s.waiting {
		if q.stream == stream {
			s.arrivals++
			q.arrival = s.arrivals
		}
	}
	slices.SortFunc(s.waiting, byArrival)
}

func (s *Scheduler) runs(stream *Stream) bool {
	return slices.ContainsFunc(s.running, func(q *sequence) bool { return q.stream == stream })
}

type placement int

const (
	placed placement = iota
	lacksRoom
	awaitsPrefix // another sequence or the disk is about to supply its prefix
)

// place starts a sequence from the longest prefix that the cache has. Some slot must have no owner.
func (s *Scheduler) place(q *sequence) placement {
	best := s.cache.find(q.wanted())
	if s.followsLeader(q, best.length) {
		return awaitsPrefix
	}
	if !s.hasRoom(q, best) {
		return lacksRoom
	}
	slot, tier := s.cache.take(best)
	if slot == nil {
		return awaitsPrefix
	}
	slot.owner = q
	q.slot = slot
	q.origin = best.entry
	q.passed = 0
	q.stops = nil
	s.running = insertByArrival(s.running, q)
	if !q.started {
		q.started = true
		q.cached = len(slot.Tokens)
		s.stats.countHit(tier, q.cached)
	}
	if s.cache.Rewind != RewindAnywhere {
		q.stops = checkpointsFor(q.Boundaries, len(slot.Tokens))
	}
	return placed
}

// hasRoom counts idle slots as free, and the pending prompts of running sequences as taken.
func (s *Scheduler) hasRoom(q *sequence, m match) bool {
	if len(s.running) == 0 {
		return true
	}
	if s.running[0].crowded {
		return false
	}
	held, taken := s.cache.cellsOfRunning()
	for _, other := range s.running {
		taken += other.pending() + headroom
	}
	return taken+cellsNeeded(q, m, held) <= s.cache.Cells
}

// followsLeader reports whether a running sequence is about to prefill a longer prefix of q than the cache has.
func (s *Scheduler) followsLeader(q *sequence, cached int) bool {
	for _, leader := range s.running {
		shared := vision.WholeTiles(leader.tokens, q.tokens, store.CommonLength(leader.tokens, q.wanted()))
		if shared <= max(cached, len(leader.slot.Tokens)) || shared-cached < worthSharing && leader.stream != q.stream {
			continue
		}
		if s.cache.Rewind != RewindAnywhere || len(leader.tokens)-shared >= worthStopping {
			leader.addStop(shared)
		}
		return true
	}
	return false
}

// checkpointsFor picks the message boundaries at which a prompt gets checkpoints while it is prefilled from start:
// the first ones, where other conversations branch off, and the last ones, where this one goes on.
func checkpointsFor(boundaries []int, start int) (picked []int) {
	const first, last = 2, 3
	previous := start
	for _, boundary := range boundaries {
		if boundary >= previous+checkpointGap {
			picked = append(picked, boundary)
			previous = boundary
		}
	}
	if len(picked) > first+last {
		picked = slices.Delete(picked, first, len(picked)-last)
	}
	return picked
}
