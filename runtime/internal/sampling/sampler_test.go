package sampling

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func logitsOf(probabilities ...float64) (logits []float32) {
	for _, p := range probabilities {
		logits = append(logits, float32(math.Log(p)+3))
	}
	return logits
}

func TestDrawsFollowTheDistribution(t *testing.T) {
	logits := logitsOf(0.1, 0.4, 0, 0.2, 0.3)
	for name, c := range map[string]struct {
		settings Settings
		want     []float64 // weights
	}{
		"plain":           {Settings{Temperature: 1, TopP: 1}, []float64{1, 4, 0, 2, 3}},
		"greedy":          {Settings{TopP: 1}, []float64{0, 1, 0, 0, 0}},
		"nearly greedy":   {Settings{Temperature: 1e-40, TopP: 1}, []float64{0, 1, 0, 0, 0}},
		"cooler":          {Settings{Temperature: 0.5, TopP: 1}, []float64{1, 16, 0, 4, 9}},
		"top-k":           {Settings{Temperature: 1, TopP: 1, TopK: 2}, []float64{0, 4, 0, 0, 3}},
		"top-p":           {Settings{Temperature: 1, TopP: 0.75}, []float64{0, 4, 0, 2, 3}},
		"top-p of top-k":  {Settings{Temperature: 1, TopP: 0.75, TopK: 3}, []float64{0, 4, 0, 0, 3}},
		"min-p":           {Settings{Temperature: 1, TopP: 1, MinP: 0.4}, []float64{0, 4, 0, 2, 3}},
		"min-p keeps one": {Settings{Temperature: 1, TopP: 1, MinP: 1}, []float64{0, 1, 0, 0, 0}},
	} {
		const draws = 20_000
		sampler, counts, total := New(c.settings, 0), make([]float64, len(logits)), 0.0
		var workspace Workspace
		for position := range draws {
			token, _ := sampler.Pick(logits, position, &workspace)
			counts[token]++
		}
		for _, weight := range c.want {
			total += weight
		}
		for token, weight := range c.want {
			p := weight / total
			if math.Abs(counts[token]-draws*p) > 4*math.Sqrt(draws*p*(1-p)) {
				t.Errorf("%s: drew %v, want the weights %v", name, counts, c.want)
				break
			}
		}
	}
}

func TestTheShortlistEqualsAFullSort(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		logits := make([]float32, 1+random.IntN(2000))
		for i := range logits {
			logits[i] = float32(random.NormFloat64() * 2)
		}
		settings := Settings{Temperature: 1, TopK: random.IntN(2) * random.IntN(300), TopP: 0.01 + 0.98*random.Float32()}
		sorted := slices.Sorted(slices.Values(logits))
		slices.Reverse(sorted)
		if settings.TopK > 0 {
			sorted = sorted[:min(settings.TopK, len(sorted))]
		}
		missing, want := 0.0, 0
		for _, logit := range sorted {
			missing += float64(settings.TopP) * math.Exp(float64(logit))
		}
		for ; missing > 0; want++ {
			missing -= math.Exp(float64(sorted[want]))
		}
		got := new(Workspace).shortlist(logits, &settings)
		if len(got) != want || slices.ContainsFunc(got, func(c Candidate) bool { return logits[c.Token] < sorted[want-1] }) {
			t.Fatalf("%+v: kept %d tokens, want the best %d", settings, len(got), want)
		}
	}
}

func TestAdjust(t *testing.T) {
	tokens := []int32{0, 1, 2, 3, 3} // the prompt is the first three
	for name, c := range map[string]struct {
		settings Settings
		want     []float32
	}{
		"bias":      {Settings{Bias: map[int32]float32{1: 5}}, []float32{4, 9, -4, 4}},
		"presence":  {Settings{PresencePenalty: 1}, []float32{4, 4, -4, 3}},
		"frequency": {Settings{FrequencyPenalty: 1}, []float32{4, 4, -4, 2}},
		"repeat":    {Settings{RepeatPenalty: 2, RepeatLastN: 4}, []float32{4, 2, -8, 2}},
	} {
		logits := []float32{4, 4, -4, 4}
		New(c.settings, 3).Adjust(logits, tokens)
		if !slices.Equal(logits, c.want) {
			t.Errorf("%s: got %v, want %v", name, logits, c.want)
		}
	}
}

func TestLogitsThatAreNotNumbers(t *testing.T) {
	nan, infinity := float32(math.NaN()), float32(math.Inf(1))
	for _, topK := range []int{0, 2} {
		sampler := New(Settings{Temperature: 1, TopP: 0.9, TopK: topK}, 0)
		if token, err := sampler.Pick([]float32{nan, 1, infinity, -infinity}, 0, new(Workspace)); token != 2 || err != nil {
			t.Errorf("got %d, %v", token, err)
		}
		if _, err := sampler.Pick([]float32{nan, -infinity, nan}, 0, new(Workspace)); !errors.Is(err, ErrNoCandidate) {
			t.Errorf("got %v", err)
		}
	}
}

func TestScore(t *testing.T) {
	scores := Score(logitsOf(0.1, 0.6, 0, 0.3), 2, 2)
	best := scores.Alternatives
	if scores.Logprob != lowestLogprob || len(best) != 2 || best[0].Token != 1 || math.Abs(float64(best[1].Logprob)-math.Log(0.3)) > 1e-5 {
		t.Errorf("got %+v", scores)
	}
}

func BenchmarkPick(b *testing.B) {
	random, logits := rand.New(rand.NewPCG(1, 1)), make([]float32, 151_936)
	for i := range logits {
		logits[i] = float32(random.NormFloat64() * 2)
	}
	for name, settings := range map[string]Settings{
		"default": {Temperature: 0.8, TopK: 40, TopP: 0.95, MinP: 0.05}, "no top-k": {Temperature: 1, TopP: 0.95},
	} {
		b.Run(name, func(b *testing.B) {
			sampler, workspace := New(settings, 0), new(Workspace)
			for b.Loop() {
				_, _ = sampler.Pick(logits, 0, workspace)
			}
		})
	}
}
