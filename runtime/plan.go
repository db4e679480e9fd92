package runtime

import (
	"cmp"
	"slices"

	"verbatim/runtime/internal/draft"
)

const (
	// oldestsTurn is how often, in steps, the oldest prompt is read before the shortest.
	oldestsTurn = 4
	// maxScoredRows bounds the logits of one batch, each as large as the vocabulary.
	maxScoredRows = 128
)

// part is one sequence's share of a batch.
type part struct {
	*sequence
	count int     // of its pending tokens
	draft []Token // guesses at the tokens after those
}

// plan chooses the next batch and frees the cells for it. Sequences that are writing get their token first,
// and prompts or drafts fill what is left. Some sequence must be running.
func (s *Scheduler) plan() []part {
	rows := 0
	for _, q := range s.running {
		rows += q.pending()
	}
	s.cache.tidy(rows)
	for {
		parts := s.writers()
		writers := len(parts)
		if s.cache.makeRoom(max(writers, 1)); s.cache.free() < max(writers, 1) {
			s.preempt()
			continue
		}
		if writers < len(s.running) {
			return s.withPrompts(parts)
		}
		return s.withDrafts(parts)
	}
}

func (s *Scheduler) writers() (parts []part) {
	for _, q := range s.running {
		if q.writing() {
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

// withPrompts adds chunks of prompts, shortest first: a full batch if nobody waits for a token, and otherwise
// as much as keeps the step short.
func (s *Scheduler) withPrompts(parts []part) []part {
	readers := slices.DeleteFunc(slices.Clone(s.running), (*sequence).writing)
	if s.steps%oldestsTurn != 0 {
		slices.SortStableFunc(readers, func(a, b *sequence) int { return cmp.Compare(a.pending(), b.pending()) })
	}
	rows, limit := len(parts), s.cache.BatchSize
	paced := s.pacer.rows(len(parts), s.cache.BatchSize)
	if len(parts) > 0 {
		limit = paced
	}
	for _, q := range readers {
		count := min(q.readable(), limit-rows)
		if q.scoringPrompt() {
			count = min(count, maxScoredRows-rows)
		}
		s.cache.makeRoom(rows + count)
		if count = min(count, s.cache.free()-rows); count <= 0 {
			continue
		}
		parts, rows = append(parts, part{sequence: q, count: count}), rows+count
		if count == q.pending() { // its first token now waits for the whole batch
			limit = min(limit, count+max(paced, count))
		}
	}
	return parts
}

// withDrafts adds the guesses that are expected to pay for the longer batch.
func (s *Scheduler) withDrafts(parts []part) []part {
	if !s.config.Speculate || s.cache.Rewind == RewindNever {
		return parts
	}
	guesses := make([]draft.Guess, len(parts))
	for i, p := range parts {
		forced, _ := p.forced() // a broken constraint fails its sequence when the token is picked
		guesses[i] = p.drafter.Guess(p.tokens, forced, p.limit-len(p.tokens)-1)
	}
	room := min(s.cache.BatchSize, s.cache.free()) - len(parts)
	for i, count := range s.gains.Choose(guesses, room) {
		parts[i].draft = guesses[i].Tokens[:count]
	}
	return parts
}
