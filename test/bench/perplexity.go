package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"os"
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

func (s *session) perplexity(path string) error {
	text, err := os.ReadFile(s.text)
	if err != nil {
		return err
	}
	body, err := json.Marshal(map[string]any{"prompt": string(text), "echo": true, "logprobs": 0, "max_tokens": 0})
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(s.ctx, http.MethodPost, s.running.url+"/v1/completions", bytes.NewReader(body))
	if err != nil {
		return err
	}
	response, err := client.Do(post)
	if err != nil {
		return err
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
		return err
	}
	if len(answer.Choices) == 0 || len(answer.Choices[0].Logprobs.Each) < 2 {
		return fmt.Errorf("the text was not scored: %v", answer.Error)
	}
	logprobs := answer.Choices[0].Logprobs.Each[1:] // the first token has none
	total := 0.0
	for _, logprob := range logprobs {
		total -= logprob
	}
	s.record(perplexity.on(path), math.Exp(total/float64(len(logprobs))))
	return nil
}
