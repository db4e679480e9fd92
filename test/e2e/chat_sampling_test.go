package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
)

// writeRandomModel returns the path of a model whose logits are spread out and depend on all of its context.
func writeRandomModel(t *testing.T, architecture string, seed uint64) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "random.gguf")
	must(t, testmodel.WriteRandom(path, architecture, seed))
	return path
}

// unfiltered samples from the model's own distribution, and shows that distribution.
var unfiltered = object{"temperature": 1, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 1, "max_tokens": 40, "logprobs": true, "top_logprobs": 20}

func sampledBytes(choice chatChoice) (raw string) {
	for _, entry := range choice.Logprobs {
		raw += logprobBytes(entry)
	}
	return raw
}

// likelierThanSampled returns the probabilities of the listed alternatives that rank above a sampled token.
func likelierThanSampled(entry document) (probabilities []float64) {
	for _, other := range entry.list("top_logprobs") {
		if other.number("logprob") > entry.number("logprob") {
			probabilities = append(probabilities, math.Exp(other.number("logprob")))
		}
	}
	return probabilities
}

func TestSamplingFiltersKeepTheirPromises(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	greedy := func(_ float64, above []float64) bool { return len(above) == 0 }
	for _, c := range []struct {
		fields  object
		allowed func(own float64, above []float64) bool
	}{
		{object{"temperature": 0}, greedy},
		{object{"temperature": 1e-30}, greedy},
		{object{"top_k": 1, "temperature": 2}, greedy},
		{object{"top_p": 0}, greedy},
		{object{"min_p": 1}, greedy},
		{object{"top_k": 3}, func(_ float64, above []float64) bool { return len(above) < 3 }},
		{object{"min_p": 0.3}, func(own float64, above []float64) bool { return len(above) == 0 || own >= 0.299*above[0] }},
		{object{"top_p": 0.5}, func(_ float64, above []float64) bool {
			mass := 0.0
			for _, p := range above {
				mass += p
			}
			return mass < 0.501
		}},
	} {
		breaks := func(fields object) bool {
			return slices.ContainsFunc(s.chat(t, asking("Hello", unfiltered, fields)).Choices[0].Logprobs, func(entry document) bool {
				return !c.allowed(math.Exp(entry.number("logprob")), likelierThanSampled(entry))
			})
		}
		equal(t, fmt.Sprint("a token that is ruled out by ", c.fields), breaks(c.fields), false)
		equal(t, fmt.Sprint("such a token without ", c.fields), breaks(nil), true)
	}
}

func TestSamplingFollowsTheModelsDistribution(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	const choices, requests = 128, 8
	hits, probability := 0.0, 0.0
	for seed := range requests {
		for _, choice := range s.chat(t, asking("Hello", unfiltered, object{"n": choices, "max_tokens": 1, "top_logprobs": 1, "seed": seed})).Choices {
			if len(choice.Logprobs) == 1 && len(likelierThanSampled(choice.Logprobs[0])) == 0 {
				hits, probability = hits+1, math.Exp(choice.Logprobs[0].number("logprob"))
			}
		}
	}
	expected := choices * requests * probability
	if hits == 0 || math.Abs(hits-expected) > 4*math.Sqrt(expected*(1-probability)) {
		t.Errorf("the likeliest token came %v times, and %.0f were expected", hits, expected)
	}
}

func TestSamplingSeeds(t *testing.T) {
	t.Parallel()
	model := writeRandomModel(t, "llama", 1)
	s := startModel(t, model)
	say := func(s *server, seed any) string {
		return sampledBytes(s.chat(t, asking("Hello", unfiltered, object{"seed": seed, "ignore_eos": true, "max_tokens": 20})).Choices[0])
	}
	seen := map[string]any{}
	for _, seed := range []any{0, 1, 2, -2, 1 << 32, uint64(1 << 63), uint64(math.MaxUint64)} {
		text := say(s, seed)
		equal(t, fmt.Sprint("the second reply of seed ", seed), say(s, seed), text)
		if other, found := seen[text]; found {
			t.Errorf("the seeds %v and %v give one reply", other, seed)
		}
		seen[text] = seed
	}
	equal(t, "the reply of another process", say(startModel(t, model, "--speculate=false"), 1), say(s, 1))
	for _, none := range []any{nil, -1} {
		if first, second := say(s, none), say(s, none); first == second {
			t.Errorf("the seed %v gives the same reply twice", none)
		}
	}
	choices := s.chatBothWays(t, asking("Hello", unfiltered, object{"n": 2})).Choices
	if sampledBytes(choices[0]) == sampledBytes(choices[1]) {
		t.Error("the choices of a seeded request are the same")
	}
}

func TestSamplingPenalties(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	greedy := func(fields object) chatChoice {
		return s.chat(t, asking("Hello", unfiltered, object{"temperature": 0, "max_tokens": 60}, fields)).Choices[0]
	}
	plain := sampledBytes(greedy(nil))
	for _, penalty := range []struct{ presence, frequency float64 }{{1.5, 0}, {0, 0.7}, {-1, 0.4}} {
		choice := greedy(object{"presence_penalty": penalty.presence, "frequency_penalty": penalty.frequency})
		if sampledBytes(choice) == plain {
			t.Errorf("%+v changes nothing", penalty)
		}
		counts := map[string]float64{}
		score := func(token document) float64 { // OpenAI's formula
			count := counts[logprobBytes(token)]
			return token.number("logprob") - penalty.presence*min(count, 1) - penalty.frequency*count
		}
		for i, entry := range choice.Logprobs {
			if slices.ContainsFunc(entry.list("top_logprobs"), func(other document) bool { return score(other) > score(entry)+0.001 }) {
				t.Errorf("under %+v token %d is not the best", penalty, i)
			}
			counts[logprobBytes(entry)]++
		}
	}
	repeats := func(raw string) bool {
		return len(slices.Compact(slices.Sorted(slices.Values([]byte(raw))))) < len(raw)
	}
	equal(t, "a repeat without a penalty", repeats(plain), true)
	equal(t, "a repeat under repeat_penalty", repeats(sampledBytes(greedy(object{"repeat_penalty": 100}))), false)
	equal(t, "the reply when no token is looked back at", sampledBytes(greedy(object{"repeat_penalty": 100, "repeat_last_n": 0})), plain)
}

func TestSamplingLogitBias(t *testing.T) {
	t.Parallel()
	s := startModel(t, writeRandomModel(t, "llama", 1))
	equal(t, "a forced reply", s.chat(t, asking("Hello", object{"logit_bias": object{"65": 100}, "max_tokens": 5})).content(), "AAAAA")
	equal(t, "one forced by pairs", s.chat(t, asking("Hello", object{"logit_bias": [][]int{{66, 100}}, "max_tokens": 2})).content(), "BB")

	// A scripted model is surer of its token than a bias of -100 could outweigh.
	sure := startScripted(t, splitEmoji)
	first := strconv.Itoa(int(splitEmoji.TokenID("Hi \xf0")))
	if text := sure.chat(t, asking("Hello", object{"logit_bias": object{first: -100}, "max_tokens": 1})).content(); text == "Hi " {
		t.Error("a banned token is said")
	}
	equal(t, "the finish under ignore_eos", sure.chat(t, asking("Hello", object{"ignore_eos": true, "max_tokens": 20})).Choices[0].Finish, "length")
}

func TestSamplingDefaultsComeFromTheModelsFile(t *testing.T) {
	t.Parallel()
	// At a temperature of 100 a scripted model babbles, unless a filter leaves only its best token.
	hot := object{"temperature": 100, "top_k": 0, "top_p": 1, "min_p": 0, "seed": 1, "max_tokens": 8}
	for field, recommended := range map[string]gguf.Field{
		"temperature": {Key: "general.sampling.temp", Value: float32(0)},
		"top_k":       {Key: "general.sampling.top_k", Value: int32(1)},
		"top_p":       {Key: "general.sampling.top_p", Value: float32(0.001)},
		"min_p":       {Key: "general.sampling.min_p", Value: float32(1)},
	} {
		t.Run(field, func(t *testing.T) {
			script, silent := splitEmoji, asking("Hello", hot, object{field: nil})
			script.Metadata = []gguf.Field{recommended}
			s := startScripted(t, script)
			equal(t, "the reply under the file's value", s.chat(t, silent).content(), "Hi 😀 你!")
			if text := s.chat(t, asking("Hello", hot)).content(); strings.HasPrefix(text, "Hi 😀 你") {
				t.Error("the request's value does not win")
			}
		})
	}
	t.Run("repeat_penalty", func(t *testing.T) {
		s := startScripted(t, testmodel.Script{
			Replies:  []testmodel.Reply{{Pieces: []string{"la "}, Endless: true}},
			Metadata: []gguf.Field{{Key: "general.sampling.penalty_repeat", Value: float32(5)}},
		})
		warm := asking("Hello", hot, object{"temperature": 10})
		equal(t, "the reply without a penalty", s.chat(t, merged(warm, object{"repeat_penalty": 1})).content(), strings.Repeat("la ", 8))
		if s.chat(t, warm).content() == strings.Repeat("la ", 8) {
			t.Error("the file's penalty is not used")
		}
	})
}

func TestSamplingAtTheEndsOfEveryRangeStillAnswers(t *testing.T) {
	t.Parallel()
	s, everyToken := startModel(t, writeRandomModel(t, "llama", 1)), object{}
	for token := range splitEmoji.TokenID("<|im_end|>") + 1 {
		everyToken[fmt.Sprint(token)] = -100
	}
	for _, extreme := range []object{
		{"temperature": 1e-45}, {"temperature": 100}, {"top_k": math.MaxInt64}, {"top_k": -1, "top_p": 1e-45},
		{"repeat_penalty": 0}, {"repeat_penalty": 1e-45}, {"repeat_penalty": 1e-30, "temperature": 1e-30},
		{"repeat_penalty": 100, "repeat_last_n": math.MaxInt64}, {"presence_penalty": -2, "frequency_penalty": -2},
		{"logit_bias": everyToken}, {"logit_bias": everyToken, "temperature": 1e-38},
	} {
		for _, format := range []string{"text", "json_object"} {
			t.Run(fmt.Sprintf("%s %.60s", format, fmt.Sprint(extreme)), func(t *testing.T) {
				reply := s.chat(t, asking("Hello", unfiltered, extreme, object{"max_tokens": 8, "response_format": object{"type": format}}))
				if reply.Usage.integer("completion_tokens") == 0 || format != "text" && !strings.HasPrefix(strings.TrimSpace(reply.content()), "{") {
					t.Errorf("the reply is %q", reply.content())
				}
			})
		}
	}
}
