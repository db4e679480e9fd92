package runtime

import (
	"errors"
	"fmt"
	"slices"
	"time"
)

// execute decodes a planned batch and hands out its tokens.
func (s *Scheduler) execute(parts []part) {
	spoiled, err := s.decode(parts)
	if err != nil {
		s.recoverFrom(err, parts)
	} else if len(spoiled) > 0 {
		s.isolate(spoiled)
	}
}

// decode runs a batch and applies its parts, but for those with logits that are not numbers, which it takes back.
func (s *Scheduler) decode(parts []part) (spoiled []part, err error) {
	s.batch = s.batch[:0]
	for i := range parts {
		parts[i].start = len(parts[i].slot.Tokens)
		s.batch = parts[i].appendInputs(s.batch)
	}
	start := s.now()
	if err := s.runBatch(parts[0]); err != nil {
		return nil, err
	}
	s.observe(parts, s.now().Sub(start))
	// All cells are booked before any is freed, as they are in the engine.
	for _, input := range s.batch {
		s.cache.record(s.cache.slots[input.Slot], input.Token)
	}
	first := 0
	for _, p := range parts {
		end := first + p.count + len(p.draft)
		if s.areSound(first, end) {
			p.origin = nil
			s.apply(p, first)
		} else {
			s.cache.takeBack(p.slot, p.start)
			spoiled = append(spoiled, p)
		}
		first = end
	}
	// Readers wake only now, so that they do not take a core from sampling.
	for _, p := range parts {
		p.stream.notify()
	}
	return spoiled, nil
}

// runBatch has the engine read the batch that begins with a part.
func (s *Scheduler) runBatch(first part) error {
	t := first.currentTile()
	if t == nil {
		return s.cache.engine.Decode(s.batch)
	}
	engine, sees := s.cache.engine.(seer)
	if !sees {
		return errors.New("it reads no pictures")
	}
	return engine.DecodeRows(s.batch, first.rows(t))
}

// appendInputs also asks for the logits that end a chunk: they show whether its cells are sound.
func (p part) appendInputs(batch []Input) []Input {
	for i, token := range slices.Concat(p.tokens[p.start:p.start+p.count], p.draft) {
		wanted := i >= p.count-1 || p.scores(p.start+i)
		position := p.start + i - p.slot.lag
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
		at := p.start + i
		if at < len(p.tokens)-1 {
			if p.scores(at) {
				p.scorePrompt(engine.Logits(first + i))
			}
			continue
		}
		p.generate(engine.Logits(first+i), &s.workspace, engine.IsEnd)
		next := at + 1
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
