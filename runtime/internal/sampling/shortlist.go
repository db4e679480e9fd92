package sampling

import (
	"cmp"
	"math"
	"slices"
)

// negligible is how far below the best token, in natural logarithms, a token no longer counts.
const negligible = -25

// Candidate is a token and its log probability.
type Candidate struct {
	Token   int32
	Logprob float32
}

// Workspace holds the buffers of sampling, which all sequences of one goroutine share. The zero value is ready.
type Workspace struct {
	candidates []Candidate
	border     []Candidate
	kept       []float32
}

// Keep returns a copy of the logits that lasts until the next Keep.
func (w *Workspace) Keep(logits []float32) []float32 {
	w.kept = append(w.kept[:0], logits...)
	return w.kept
}

// shortlist returns the tokens that may be drawn, in any order, with log probabilities relative to the best.
func (w *Workspace) shortlist(logits []float32, settings *Settings) []Candidate {
	greedy := settings.Temperature == 0 || settings.TopP == 0
	limit := settings.TopK
	if greedy {
		limit = 1
	}
	if limit > 0 && limit < len(logits) {
		w.candidates = largest(w.candidates[:0], logits, limit)
	} else {
		w.candidates = finite(w.candidates[:0], logits)
	}
	if greedy || len(w.candidates) == 0 {
		return w.candidates
	}
	top := w.candidates[0].Logprob
	for _, c := range w.candidates {
		if c.Logprob > top {
			top = c.Logprob
		}
	}
	for i := range w.candidates {
		w.candidates[i].Logprob = (w.candidates[i].Logprob - top) / settings.Temperature
	}
	candidates := atLeast(w.candidates, negligible)
	if settings.TopP < 1 {
		candidates = w.nucleus(candidates, float64(settings.TopP))
	}
	return atLeast(candidates, float32(math.Log(float64(settings.MinP))))
}

func finite(out []Candidate, logits []float32) []Candidate {
	for token, logit := range logits {
		if logit >= -math.MaxFloat32 {
			out = append(out, Candidate{int32(token), capped(logit)})
		}
	}
	return out
}

// capped keeps an overflow in the model from turning differences of logits into NaN.
func capped(logit float32) float32 {
	if logit > math.MaxFloat32 {
		return math.MaxFloat32
	}
	return logit
}

func atLeast(candidates []Candidate, floor float32) []Candidate {
	kept := candidates[:0]
	for _, c := range candidates {
		if c.Logprob >= floor {
			kept = append(kept, c)
		}
	}
	return kept
}

// largest returns the limit largest finite logits, best first. Nearly all of a vocabulary costs one comparison.
func largest(out []Candidate, logits []float32, limit int) []Candidate {
	floor := float32(math.Inf(-1))
	for token := nextAbove(logits, 0, floor); token < len(logits); token = nextAbove(logits, token+1, floor) {
		out = append(out, Candidate{int32(token), capped(logits[token])})
		if len(out) == 2*limit+16 {
			out = bestOf(out, limit)
			floor = out[limit-1].Logprob
		}
	}
	return bestOf(out, limit)
}

// nextAbove returns the first token from a given one on whose logit is above the floor, or the number of tokens.
// The engine's threads wait while it runs, so it is unrolled.
func nextAbove(logits []float32, token int, floor float32) int {
	rest := logits[token:]
	for ; len(rest) > 8; rest = rest[8:] {
		if rest[0] > floor || rest[1] > floor || rest[2] > floor || rest[3] > floor ||
			rest[4] > floor || rest[5] > floor || rest[6] > floor || rest[7] > floor {
			break
		}
	}
	for i, logit := range rest {
		if logit > floor {
			return len(logits) - len(rest) + i
		}
	}
	return len(logits)
}

func bestOf(candidates []Candidate, limit int) []Candidate {
	slices.SortFunc(candidates, func(a, b Candidate) int {
		if a.Logprob == b.Logprob {
			return cmp.Compare(a.Token, b.Token)
		}
		return cmp.Compare(b.Logprob, a.Logprob)
	})
	return candidates[:min(limit, len(candidates))]
}

// nucleus returns the fewest likeliest candidates that hold a share of the probability. It sorts only the
// band of log probabilities in which the share is reached.
func (w *Workspace) nucleus(candidates []Candidate, share float64) []Candidate {
	const bandsPerUnit = 32
	var bands [1 - negligible*bandsPerUnit]float64
	band := func(c Candidate) int { return int(-c.Logprob * bandsPerUnit) }
	total := 0.0
	for _, c := range candidates {
		weight := math.Exp(float64(c.Logprob))
		bands[band(c)] += weight
		total += weight
	}
	missing := share * total
	last := 0
	for ; last < len(bands)-1 && bands[last] < missing; last++ {
		missing -= bands[last]
	}
	kept := candidates[:0]
	border := w.border[:0]
	for _, c := range candidates {
		if b := band(c); b < last {
			kept = append(kept, c)
		} else if b == last {
			border = append(border, c)
		}
	}
	w.border = border
	for _, c := range bestOf(border, len(border)) {
		kept = append(kept, c)
		missing -= math.Exp(float64(c.Logprob))
		if missing <= 0 {
			break
		}
	}
	return kept
}
