// Package sampling picks tokens from logits.
package sampling

import (
	"errors"
	"math"
	"math/bits"

	"verbatim/internal/vision"
)

// Settings say how a token is picked. They apply in this order: bias, penalties, top-k, temperature, top-p, min-p.
type Settings struct {
	Temperature float32 // zero picks the likeliest token
	TopK        int     // zero keeps all
	TopP        float32 // one keeps all
	MinP        float32

	// The presence and frequency penalties count generated tokens, as OpenAI's do.
	PresencePenalty, FrequencyPenalty float32
	// RepeatPenalty, if neither zero nor one, divides the logits of the last RepeatLastN tokens, the prompt's too.
	RepeatPenalty float32
	RepeatLastN   int

	Bias map[int32]float32 // its tokens must be in the vocabulary
	Seed uint64
}

// ErrNoCandidate means that no logit is a finite number.
var ErrNoCandidate = errors.New("the model gave no token a finite logit")

// Sampler samples one sequence.
type Sampler struct {
	Settings
	counted  int // tokens of the sequence that are the prompt or are in counts
	counts   map[int32]int
	repeated map[int32]bool
}

// New returns a sampler for a sequence whose first promptLength tokens are its prompt.
func New(settings Settings, promptLength int) *Sampler {
	return &Sampler{Settings: settings, counted: promptLength, counts: map[int32]int{}, repeated: map[int32]bool{}}
}

// Adjust applies the bias and the penalties to the logits that follow tokens.
func (s *Sampler) Adjust(logits []float32, tokens []int32) {
	for token, bias := range s.Bias {
		logits[token] += bias
	}
	if s.RepeatPenalty != 0 && s.RepeatPenalty != 1 {
		s.penalizeRepeats(logits, tokens[max(0, len(tokens)-s.RepeatLastN):])
	}
	if s.PresencePenalty == 0 && s.FrequencyPenalty == 0 {
		return
	}
	for ; s.counted < len(tokens); s.counted++ {
		s.counts[tokens[s.counted]]++
	}
	for token, count := range s.counts {
		logits[token] -= s.PresencePenalty + s.FrequencyPenalty*float32(count)
	}
}

func (s *Sampler) penalizeRepeats(logits []float32, recent []int32) {
	clear(s.repeated)
	for _, token := range recent {
		if s.repeated[token] || vision.IsTile(token) {
			continue
		}
		s.repeated[token] = true
		if logits[token] > 0 {
			logits[token] /= s.RepeatPenalty
		} else {
			logits[token] *= s.RepeatPenalty
		}
	}
}

// Pick draws the token at a position of the sequence. It leaves the logits as they are.
//
// It takes the largest sum of a scaled logit and Gumbel noise, which is an exact draw from the softmax. The
// noise is a hash of seed, position and token, so a draw depends on no earlier one, a second draw after a mask
// is an exact draw among the tokens left, and rounding differences between batch sizes rarely change the result.
func (s *Sampler) Pick(logits []float32, position int, workspace *Workspace) (int32, error) {
	candidates := workspace.shortlist(logits, &s.Settings)
	if len(candidates) == 0 {
		return 0, ErrNoCandidate
	}
	key := mix(mix(s.Seed) + uint64(position))
	best := candidates[0].Token
	bestScore := math.Inf(-1)
	for _, c := range candidates {
		hash := mix(key + uint64(c.Token)*0x9e3779b97f4a7c15)
		// The noise is below -log(uniform), which the hash's leading zeros bound without a logarithm.
		if float64(c.Logprob)+float64(bits.LeadingZeros64(hash)+1)*math.Ln2 < bestScore {
			continue
		}
		uniform := (float64(hash>>12) + 0.5) / (1 << 52)
		if score := float64(c.Logprob) - math.Log(-math.Log1p(-uniform)); score > bestScore {
			best, bestScore = c.Token, score
		}
	}
	return best, nil
}

// mix is SplitMix64's step: every bit of the result depends on every bit of x.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
