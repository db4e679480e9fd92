package e2e

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

func TestDefaultModel(t *testing.T) {
	t.Parallel()
	s := startReal(t, defaultModel, "--ctx-size", "2048", "--parallel", "4")
	greedy := object{"temperature": 0, "max_tokens": 24}

	t.Run("answers sensibly, streamed or whole", func(t *testing.T) {
		choice := s.chatBothWays(t, asking("What is the capital of France?", greedy)).Choices[0]
		mentions(t, choice.Content, "Paris")
		equal(t, "the finish", choice.Finish, "stop")
	})
	t.Run("writes characters that take several tokens", func(t *testing.T) {
		const text = "你好 🦊"
		format := object{"type": "json_schema", "json_schema": object{"name": "greeting", "schema": object{"const": text}}}
		choice := s.chatBothWays(t, asking("Reply with this JSON string: \""+text+"\"", greedy, object{"response_format": format, "logprobs": true})).Choices[0]
		equal(t, "the value", parseJSON(t, []byte(choice.Content)).text(""), text)
		equal(t, "the tokens' bytes", sampledBytes(choice), choice.Content)
	})
	t.Run("tokenizes as the tokenizers library does", func(t *testing.T) { compareWithTokenizers(t, s, defaultModel) })
	t.Run("scores as transformers does", func(t *testing.T) { compareWithTransformers(t, s, defaultModel) })
	t.Run("runs a tool loop in each dialect", func(t *testing.T) { runToolLoops(t, s) })
	t.Run("finishes an agent that has a tool and an output type", func(t *testing.T) {
		const report = `{"celsius":17,"city":"Oslo"}`
		equal(t, "the outputs", parseJSON(t, runPython(t, "current", "typed_agent.py", s.URL)).String(), "["+report+","+report+"]")
	})
	t.Run("makes 50 valid forced calls", func(t *testing.T) { forceCalls(t, s) })
}

func TestConvertedLlama(t *testing.T) {
	t.Parallel()
	const model = "HuggingFaceTB/SmolLM2-360M-Instruct"
	s := startReal(t, model, "--ctx-size", "512")
	compareWithTokenizers(t, s, model)
	compareWithTransformers(t, s, model)
}

func TestConvertedMixture(t *testing.T) {
	t.Parallel()
	const model = "ibm-granite/granite-3.1-1b-a400m-instruct"
	s := startReal(t, model, "--ctx-size", "512")
	compareWithTokenizers(t, s, model)
	compareWithTransformers(t, s, model)
}

// compareWithTransformers allows for Q8_0's rounding. testdata/logprob_reference.py writes the reference.
func compareWithTransformers(t *testing.T, s *server, model string) {
	var all struct {
		Models map[string]struct {
			Tokens   []int
			Logprobs []float64
		}
	}
	text, err := os.ReadFile("testdata/logprob_reference.json")
	must(t, err)
	must(t, json.Unmarshal(text, &all))
	want := all.Models[model]
	got := s.complete(t, object{"prompt": want.Tokens, "echo": true, "logprobs": 1, "max_tokens": 0}).list("choices.0.logprobs.token_logprobs")[1:]
	equal(t, "the number of scores", len(got), len(want.Logprobs))
	var mean, largest float64
	for i, logprob := range want.Logprobs {
		difference := math.Abs(got[i].number("") - logprob)
		mean += difference / float64(len(got))
		largest = max(largest, difference)
	}
	t.Logf("the log probabilities differ by %.3f on average, and at most by %.3f", mean, largest)
	equal(t, "that they agree", mean < 0.15 && largest < 1.5, true)
}

func compareWithTokenizers(t *testing.T, s *server, model string) {
	texts := []string{
		manyScripts, "", " ", "   \n\n\t x  ", "I'll say it's they'RE", "1234567 3.14 ①②٣ x2", "нещо на Български, ไทย, ｆｕｌｌ",
		"<|im_start|>user\n a<|im_end|> <|endoftext|><repo_name>", s.renderedPrompt(t, asking("Hello")),
		strings.Repeat("=", 300), strings.Repeat(" ", 300) + "x",
	}
	for _, name := range []string{"LICENSE", "Makefile", "docs/tool-formats.md", "internal/chat/start.go"} {
		content, err := os.ReadFile(filepath.Join(repoRoot, name))
		must(t, err)
		texts = append(texts, string(content))
	}
	random, parts := rand.New(rand.NewPCG(1, 0)), strings.Split("a|The|'s|'| |  |\n|\r\n|\t|7|42|.|!?|_|é|e\u0301|你|😀|\u00a0|\u3000|\u200d|½", "|")
	for range 200 {
		var text strings.Builder
		for range 1 + random.IntN(12) {
			text.WriteString(parts[random.IntN(len(parts))])
		}
		texts = append(texts, text.String())
	}
	encoded, err := json.Marshal(texts)
	must(t, err)
	reference := parseJSON(t, runPython(t, "current", "reference_tokens.py", model, writeFile(t, "texts.json", string(encoded)))).list("")
	equal(t, "the number of references", len(reference), len(texts))
	for i, want := range reference {
		if got := s.post(t, "/tokenize", object{"content": texts[i]}).ok(t).at("tokens"); got.String() != want.String() {
			t.Errorf("%.100q gives\n%.300s, want\n%.300s", texts[i], got, want)
		}
	}
}

func forceCalls(t *testing.T, s *server) {
	const calls = 50
	if strings.Contains(s.log(), "this build is slow") {
		t.Skip("the engine was built without vector instructions, and would take many minutes")
	}
	cities := []string{"Paris", "東京", "São Paulo", `"Oslo"`, "Llanfairpwllgwyngyll"}
	replies, faults := make([]chatReply, calls), make([]error, calls)
	var clients sync.WaitGroup
	turns := make(chan struct{}, 8)
	for i := range calls {
		turns <- struct{}{}
		clients.Go(func() {
			defer func() { <-turns }()
			replies[i], faults[i] = s.tryChat(t.Context(), asking(fmt.Sprintf("Forecast %d days for %s", i%20, cities[i%len(cities)]), object{
				"tools": []object{strictFunction("forecast")}, "tool_choice": "required", "parallel_tool_calls": false,
				"temperature": 1, "seed": i, "stream": i%2 == 0,
			}))
		})
	}
	clients.Wait()
	for i, reply := range replies {
		must(t, faults[i])
		expectOneBoundedCall(t, reply.Choices[0], "forecast")
	}
}
