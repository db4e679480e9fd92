package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
	"slices"
)

var perplexity = metric{"Perplexity", "per token"}

// perplexityJobs score the text of --text with a file, on our kernels and on the engine's.
func (b *bench) perplexityJobs(path string) []job {
	score := []scenario{{"perplexity", func(s *session) error { return s.perplexity(path) }}}
	return []job{
		{verbatim, b.server, b.verbatim("--model", path), score, true},
		{engineKernels, b.server, b.verbatim("--model", path, "--own-kernels=false"), score, true},
	}
}

// passageRunes is the length of the pieces that are scored apart, so that a text of any length fits the context.
const passageRunes = 2000

func (s *session) perplexity(path string) error {
	text, err := os.ReadFile(s.text)
	if err != nil {
		return err
	}
	total, tokens := 0.0, 0
	for passage := range slices.Chunk([]rune(string(text)), passageRunes) {
		logprobs, err := s.logprobs(string(passage))
		if err != nil {
			return err
		}
		for _, logprob := range logprobs {
			total -= logprob
		}
		tokens += len(logprobs)
	}
	if tokens == 0 {
		return fmt.Errorf("%s is too short to score", s.text)
	}
	s.record(perplexity.on(path), math.Exp(total/float64(tokens)))
	return nil
}

// logprobs scores each token of a passage but the first, which has no score.
func (s *session) logprobs(passage string) ([]float64, error) {
	body, err := json.Marshal(map[string]any{"prompt": passage, "echo": true, "logprobs": 0, "max_tokens": 0})
	if err != nil {
		return nil, err
	}
	post, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.running.url+"/v1/completions", bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	response, err := client.Do(post)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	var answer struct {
		Choices []struct {
			Logprobs struct {
				Each []float64 `json:"token_logprobs"`
			}
		}
		Error any
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return nil, err
	}
	if len(answer.Choices) == 0 || len(answer.Choices[0].Logprobs.Each) == 0 {
		return nil, fmt.Errorf("the text was not scored: %v", answer.Error)
	}
	return answer.Choices[0].Logprobs.Each[1:], nil
}
