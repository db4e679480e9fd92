package sampling

import "math"

// lowestLogprob stands for minus infinity, which JSON cannot hold.
const lowestLogprob = -9999

// Scores are the log probabilities of one position under the model itself, before any setting or constraint.
type Scores struct {
	Logprob      float32     // of the token that was taken
	Alternatives []Candidate // best first
}

// Confidence returns a token's probability among the likeliest few, which is cheaper than among all.
func (w *Workspace) Confidence(logits []float32, token int32) float64 {
	const few = 8
	w.candidates = largest(w.candidates[:0], logits, few)
	total := 0.0
	for _, c := range w.candidates {
		total += math.Exp(float64(c.Logprob) - float64(capped(logits[token])))
	}
	return 1 / max(1, total)
}

// Score returns the scores of a token and of the likeliest alternatives.
func Score(logits []float32, token int32, alternatives int) *Scores {
	best := largest(nil, logits, max(alternatives, 1))
	if len(best) == 0 {
		return &Scores{Logprob: lowestLogprob}
	}
	top, total := best[0].Logprob, 0.0
	for _, logit := range logits {
		if gap := capped(logit) - top; gap > negligible {
			total += math.Exp(float64(gap))
		}
	}
	normalize := func(logit float32) float32 {
		if logprob := float64(capped(logit)-top) - math.Log(total); logprob > lowestLogprob {
			return float32(logprob)
		}
		return lowestLogprob
	}
	best = best[:min(alternatives, len(best))]
	for i := range best {
		best[i].Logprob = normalize(best[i].Logprob)
	}
	return &Scores{Logprob: normalize(logits[token]), Alternatives: best}
}
