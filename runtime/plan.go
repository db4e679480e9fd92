package runtime

import (
	"cmp"
	"slices"

	"verbatim/runtime/internal/draft"
)

const (
	// oldestsTurn is how often, in steps, the oldest prompt is prefilled before the shortest.
	oldestsTurn = 4
	// maxScoredRows bounds the logits of one batch, each as large as the vocabulary.
	maxScoredRows = 128
)

// part is one sequence's share of a batch.
type part struct {
	*sequence
	start int     // the tokens in its slot before the batch
	count int     // of its pending tokens
	draft []Token // proposed to follow those
}

// plan chooses the next batch and frees the cells for it. Sequences that are decoding get their token first,
// and prompts or drafts fill what is left. Some sequence must be running. The batch is empty if all await a picture.
func (s *Scheduler) plan() []part {
	rows := 0
	for _, q := range s.running {
		rows += q.pending()
	}
	s.cache.tidy(rows)
	for {
		parts := s.decodeParts()
		decoders := len(parts)
		s.cache.makeRoom(max(decoders, 1))
		if s.cache.free() < max(decoders, 1) {
			s.preempt()
			continue
		}
		if chunk, found := s.tilePart(decoders); found {
			return []part{chunk}
		}
		prefilling := slices.DeleteFunc(slices.Clone(s.running), func(q *sequence) bool { return q.decoding() || q.currentTile() != nil })
		switch {
		case len(prefilling) > 0:
			return s.withPrefills(parts, prefilling)
		case decoders > 0:
			return s.withDrafts(parts)
		case !slices.ContainsFunc(s.running, func(q *sequence) bool { return q.awaited() == nil }):
			return nil
		}
		s.preempt() // a tile lacks room
	}
}

func (s *Scheduler) decodeParts() (parts []part) {
	for _, q := range s.running {
		if q.decoding() {
			parts = append(parts, part{sequence: q, count: 1})
		}
	}
	return parts
}

// preempt makes the youngest sequence wait. A sequence that runs alone always fits, so it is never that one.
func (s *Scheduler) preempt() {
	s.stats.Preempted++
	s.suspend(s.running[len(s.running)-1])
}

// withPrefills adds chunks of prompts, shortest first: as much as keeps the step short, and shorter if somebody
// waits for a token.
func (s *Scheduler) withPrefills(parts []part, prefilling []*sequence) []part {
	if s.steps%oldestsTurn != 0 {
		slices.SortStableFunc(prefilling, func(a, b *sequence) int { return cmp.Compare(a.pending(), b.pending()) })
	}
	rows := len(parts)
	limit := s.rowLimit(len(parts))
	paced := s.pacer.rows(len(parts), s.cache.BatchSize)
	for _, q := range prefilling {
		count := min(q.maxChunk(), limit-rows)
		if q.scoringPrompt() {
			count = min(count, maxScoredRows-rows)
		}
		s.cache.makeRoom(rows + count)
		count = min(count, s.cache.free()-rows)
		if count <= 0 {
			continue
		}
		parts = append(parts, part{sequence: q, count: count})
		rows += count
		if count == q.pending() { // its first token now waits for the whole batch
			limit = min(limit, count+max(paced, count))
		}
	}
	return parts
}

// rowLimit returns the size of a batch with prompts, while so many sequences wait for a token.
func (s *Scheduler) rowLimit(decoders int) int {
	switch {
	case decoders > 0:
		return s.pacer.rows(decoders, s.cache.BatchSize)
	case s.cache.OnDevice: // where a step may have a large fixed cost, of copying weights
		return s.cache.BatchSize
	default:
		return s.pacer.loneRows(s.cache.BatchSize)
	}
}

// withDrafts adds the drafts that are expected to pay for the longer batch.
func (s *Scheduler) withDrafts(parts []part) []part {
	room := s.draftRoom(len(parts))
	if room <= 0 {
		return parts
	}
	proposals := make([]draft.Proposal, len(parts))
	for i, p := range parts {
		forced, _ := p.forced() // a broken constraint fails its sequence when the token is picked
		proposals[i] = p.drafter.Propose(p.tokens, forced, p.limit-len(p.tokens)-1)
	}
	if s.draftModel != nil {
		s.draftByModel(parts, proposals, room)
	}
	for i, count := range s.draftPlanner.Choose(proposals, room) {
		parts[i].draft = proposals[i].Tokens[:count]
	}
	return parts
}

// draftRoom returns how many drafted tokens can be dropped again after a step of so many decoders. They must fit one
// pass, since the next may reuse the cells that have left a sliding window.
func (s *Scheduler) draftRoom(decoders int) int {
	room := min(cmp.Or(s.cache.PassSize, s.cache.BatchSize), s.cache.free()) - decoders
	switch {
	case !s.config.Speculate:
		return 0
	case s.cache.Rewind != RewindNever:
		return room
	case decoders == 1:
		return min(room, s.cache.Snapshots)
	default: // sequences with drafts of different lengths would take a pass each
		return 0
	}
}
