package runtime

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// execute decodes a planned batch and hands out its tokens.
func (s *Scheduler) execute(parts []part) {
	s.batch = s.batch[:0]
	for _, p := range parts {
		s.batch = p.appendInputs(s.batch)
	}
	start := s.now()
	if err := s.cache.engine.Decode(s.batch); err != nil {
		s.recoverFrom(err, parts)
		return
	}
	s.observe(parts, s.now().Sub(start))
	// All cells are booked before any is freed, as they are in the engine.
	for _, input := range s.batch {
		s.cache.record(s.cache.slots[input.Slot], input.Token)
	}
	first := 0
	for _, p := range parts {
		s.apply(p, first)
		first += p.count + len(p.draft)
	}
	// Readers wake only now, so that they do not take a core from sampling.
	for _, p := range parts {
		p.stream.notify()
	}
}

func (p part) appendInputs(batch []Input) []Input {
	start := len(p.slot.Tokens)
	for i, token := range slices.Concat(p.tokens[start:start+p.count], p.draft) {
		position := start + i
		wanted := position >= len(p.tokens)-1 || p.scoringPrompt() && position >= p.scored
		batch = append(batch, Input{Token: token, Slot: p.slot.id, Position: position, Logits: wanted})
	}
	return batch
}

func (s *Scheduler) observe(parts []part, took time.Duration) {
	decoders, prefilled, drafted := 0, 0, 0
	for _, p := range parts {
		drafted += len(p.draft)
		if p.decoding() {
			decoders++
		} else {
			prefilled += p.count
		}
	}
	s.stats.Read += int64(prefilled)
	s.stats.Drafted += int64(drafted)
	if drafted == 0 {
		s.pacer.observe(decoders, prefilled, took)
	}
	if prefilled == 0 {
		s.draftPlanner.Observe(decoders, drafted, took)
	}
}

// apply takes the logits of a part, whose inputs begin at first. Each token is sampled as if there were no
// draft; where it equals the draft, the logits after it are already there. So speculation cannot change the
// distribution.
func (s *Scheduler) apply(p part, first int) {
	engine := s.cache.engine
	for i, input := range s.batch[first : first+p.count+len(p.draft)] {
		if !input.Logits {
			continue
		}
		if input.Position < len(p.tokens)-1 {
			p.scorePrompt(engine.Logits(first + i))
			continue
		}
		p.generate(engine.Logits(first+i), &s.workspace, engine.IsEnd)
		next := input.Position + 1
		if p.finished || next == len(p.slot.Tokens) || p.slot.Tokens[next] != p.tokens[next] {
			s.cache.truncate(p.slot, next)
			break
		}
		s.stats.Accepted++
	}
	if s.cache.Rewind != RewindAnywhere && slices.Contains(p.stops, len(p.slot.Tokens)) {
		s.cache.checkpoint(p.slot)
	}
}

// recoverFrom answers a failed Decode. The engine may lack room that the books show, since a sliding window's
// cells are not shared; the next step tries again with less in the pool.
func (s *Scheduler) recoverFrom(err error, parts []part) {
	if errors.Is(err, ErrNoRoom) {
		if s.cache.evictOldest() {
			return
		}
		if len(s.running) > 1 {
			s.preempt()
			s.cache.evictOldest()
			s.running[0].crowded = true
			return
		}
	}
	s.config.Log.Error("the engine failed", "error", err)
	for _, p := range parts {
		s.cache.truncate(p.slot, 0)
		p.fail(fmt.Errorf("the engine failed: %w", err))
		p.stream.notify()
	}
}
