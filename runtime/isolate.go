package runtime

import (
	"errors"
	"math"
)

// A value that overflows in the KV pool spoils every sequence of its batch, since masking it gives NaN, and goes on
// doing so from a freed cell. So every step's logits are checked, and nothing that a spoiled step wrote is kept.

var errNotFinite = errors.New("the model computed a value that is not a finite number; its file may be damaged, " +
	"or this input overflows the cache's type, for which --cache-type-k and --cache-type-v bf16 or f32 have more range")

// eraser is an engine that can overwrite all its cells, free ones too.
type eraser interface{ Erase() }

func erase(engine any) {
	if e, can := engine.(eraser); can {
		e.Erase()
	}
}

// areSound checks the logits of some inputs of the last batch.
func (s *Scheduler) areSound(first, end int) bool {
	for i := first; i < end; i++ {
		if s.batch[i].Logits && !belowInfinity(s.cache.engine.Logits(i)) {
			return false
		}
	}
	return true
}

// belowInfinity is false for NaN too. The engine's threads wait while it runs, so it is unrolled.
func belowInfinity(values []float32) bool {
	const most = math.MaxFloat32
	for ; len(values) >= 8; values = values[8:] {
		sound := values[0] <= most && values[1] <= most && values[2] <= most && values[3] <= most &&
			values[4] <= most && values[5] <= most && values[6] <= most && values[7] <= most
		if !sound {
			return false
		}
	}
	for _, value := range values {
		if sound := value <= most; !sound {
			return false
		}
	}
	return true
}

// isolate repeats each spoiled part alone in an erased pool, and fails only those that are spoiled there too.
func (s *Scheduler) isolate(spoiled []part) {
	snapshots := s.cache.empty()
	explained := false
	for _, p := range spoiled {
		erase(s.cache.engine)
		s.cache.restore(p.slot, snapshots[p.slot.id])
		if err := s.repeatAlone(p); err != nil {
			explained = true
			s.cache.truncate(p.slot, 0)
			s.blame(p.sequence, err)
		}
		snapshots[p.slot.id] = s.cache.takeOut(p.slot)
	}
	for _, slot := range s.cache.slots {
		if slot.owner == nil && !explained { // it may hold a value that spoils only others
			snapshots[slot.id] = nil
		}
	}
	erase(s.cache.engine)
	s.cache.refill(snapshots)
}

// repeatAlone leaves out the part's draft, which is no fault of its sequence.
func (s *Scheduler) repeatAlone(p part) error {
	for end := p.start + p.count; len(p.slot.Tokens) < end; {
		if s.supplyEncodings(); p.awaited() != nil { // which cannot be encoded from here
			return p.setBack()
		}
		count := min(end-len(p.slot.Tokens), p.maxChunk(), s.cache.BatchSize, maxScoredRows)
		if t := p.currentTile(); t != nil && t.Together {
			count = p.maxChunk()
		}
		spoiled, err := s.decode([]part{{sequence: p.sequence, count: count}})
		if err != nil {
			return err
		}
		if len(spoiled) > 0 {
			return errNotFinite
		}
	}
	return nil
}

// setBack lets a sequence that could not be repeated alone go on among the others, but not for ever.
func (q *sequence) setBack() error {
	const most = 2
	q.setbacks++
	if q.setbacks > most {
		return errNotFinite
	}
	return nil
}

// blame fails a sequence, unless the fault may be that of the stored state that it began from. It then starts afresh.
func (s *Scheduler) blame(q *sequence, err error) {
	if q.origin != nil {
		s.cache.store.Remove(q.origin)
		q.origin = nil
		return
	}
	s.config.Log.Error("a request failed in the engine", "error", err)
	q.fail(err)
	q.stream.notify()
}
