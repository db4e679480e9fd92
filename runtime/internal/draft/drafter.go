// Package draft proposes a sequence's next tokens, and decides when making and verifying a draft is worth its time.
package draft

import "verbatim/internal/vision"

const (
	// MaxTokens is the most draft tokens in one batch.
	MaxTokens = 15
	// Matches are graded by their length, from a pair up to maxMatch. Forced text has a grade of its own.
	maxMatch    = 12
	forcedGrade = 0
	// maxCandidates bounds the earlier places that one proposal compares.
	maxCandidates = 32
)

// Drafter assumes that a sequence goes on as it did after the longest earlier match of its end, and learns how
// often that is right, also from proposals that were not used. The zero value is ready.
type Drafter struct {
	latest   map[[2]int32]int32 // the last position at which each pair of tokens ends
	previous []int32            // by position: where the same pair ended before, or zero
	record
}

// Propose returns up to limit tokens to follow tokens, which only ever grow. Forced are the tokens of text that
// must come next.
func (d *Drafter) Propose(tokens, forced []int32, limit int) Proposal {
	if d.latest == nil {
		d.latest = map[[2]int32]int32{}
		for grade := range d.success {
			d.success[grade] = float64(grade) / (float64(grade) + 4)
		}
		d.success[forcedGrade] = 0.75
	}
	d.begin(tokens)
	d.index(tokens)
	limit = min(limit, MaxTokens)
	end, matched := d.longestMatch(tokens)
	// A match that begins like the forced text knows how the model cuts it into tokens, and what follows.
	if len(forced) > 0 && (matched == 0 || tokens[end+1] != forced[0]) {
		for _, token := range forced[:min(limit, len(forced))] {
			d.add(token, forcedGrade)
		}
		return d.Proposal
	}
	for i := 0; matched > 0 && i < limit; i++ {
		period := len(tokens) - 1 - end // a match that reaches the end repeats itself
		token := tokens[end+1+i%period]
		if vision.IsTile(token) {
			break
		}
		if i < len(forced) && token == forced[i] {
			d.add(token, forcedGrade)
		} else {
			d.add(token, min(matched+i, maxMatch))
		}
	}
	return d.Proposal
}

func (d *Drafter) index(tokens []int32) {
	for at := len(d.previous); at < len(tokens); at++ {
		pair := [2]int32{-1, tokens[at]}
		if at > 0 {
			pair[0] = tokens[at-1]
		}
		d.previous = append(d.previous, d.latest[pair])
		d.latest[pair] = int32(at)
	}
}

// longestMatch returns where the longest earlier copy of the sequence's end ends, and its length or zero.
func (d *Drafter) longestMatch(tokens []int32) (end, length int) {
	const enough = 64 // tells apart the copies of a line that a file repeats
	last := len(tokens) - 1
	candidate := int(d.previous[last])
	for tried := 0; candidate > 0 && tried < maxCandidates && length < enough; tried++ {
		same := 2
		for same < enough && same <= candidate && tokens[candidate-same] == tokens[last-same] {
			same++
		}
		if same > length {
			end, length = candidate, same
		}
		candidate = int(d.previous[candidate])
	}
	return end, length
}
