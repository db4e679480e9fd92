package e2e

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

// manyScripts holds what breaks streams: long characters, joiners, a real U+FFFD, and Unicode's line breaks.
const manyScripts = " Hi 😀👩‍👩‍👧 你好，世界！안녕 مرحبا é \uFFFD\u0085\u2028\x00\r\n\ndata: [DONE]\n\n\"<a>\\&\t "

// splitEmoji says "Hi 😀 你!" in five tokens, of which only the last is whole characters.
var splitEmoji = testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{"Hi \xf0", "\x9f\x98", "\x80 \xe4", "\xbd\xa0", "!"}}}}

// chatMLOverhead is the tokens that ChatML puts around one user message in a scripted model.
const chatMLOverhead = 3 + len("user\n\nassistant\n")

func TestChatTextSurvivesAnyCut(t *testing.T) {
	t.Parallel()
	for seed := range uint64(4) {
		script, err := testmodel.Script{}.Saying("", manyScripts, seed)
		must(t, err)
		choice := startScripted(t, script).chatBothWays(t, asking("Hello")).Choices[0]
		equal(t, "the content", choice.Content, manyScripts)
		equal(t, "the finish", choice.Finish, "stop")
	}
}

func TestChatSendsEachCharacterOnceItIsWhole(t *testing.T) {
	t.Parallel()
	var deltas []string
	events := startScripted(t, splitEmoji).stream(t, chatRoute, asking("Hello", object{"stream": true})).rest(t)
	reply, err := collectChat(events)
	must(t, err)
	for _, chunk := range chatChunks(t, events) {
		if text := chunk.text("choices.0.delta.content"); text != "" {
			deltas = append(deltas, text)
		}
		equal(t, "a usage that nobody asked for", chunk.has("usage"), false)
	}
	equal(t, "the deltas", strings.Join(deltas, "|"), "Hi |😀 |你|!")
	equal(t, "the finish", reply.Choices[0].Finish, "stop")
}

// chatChunks returns the JSON of all events but the sentinel.
func chatChunks(t *testing.T, events []sseEvent) (chunks []document) {
	t.Helper()
	for _, event := range events {
		if event.Data != "[DONE]" {
			chunks = append(chunks, event.json(t))
		}
	}
	return chunks
}

func TestChatReplacesInvalidBytesAsUnicodeRecommends(t *testing.T) {
	t.Parallel()
	cases := []struct {
		name   string
		pieces []string
		want   string
	}{
		{"stray", []string{"a\x80", "\xffb"}, "a\uFFFD\uFFFDb"},
		{"interrupted", []string{"c\xf0\x9f", "\x98d"}, "c\uFFFDd"},
		{"overlong", []string{"e\xc0", "\xaff"}, "e\uFFFD\uFFFDf"},
		{"surrogate", []string{"g\xed", "\xa0\x80h"}, "g\uFFFD\uFFFD\uFFFDh"},
		{"restarted", []string{"i\xe4\xbd", "\xe5\xa5", "\xbdj"}, "i\uFFFD好j"},
		{"unfinished", []string{"k\xf0", "\x9f\x99"}, "k"},
		{"silent", nil, ""},
	}
	script := saying(t, testmodel.Script{}, "", "Default.")
	for _, c := range cases {
		script.Replies = append(script.Replies, testmodel.Reply{Trigger: c.name, Pieces: c.pieces})
	}
	s := startScripted(t, script)
	for _, c := range cases {
		equal(t, c.name, s.chatBothWays(t, asking(c.name)).content(), c.want)
	}
}

func TestChatStopsAndLimits(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	for _, c := range []struct {
		fields          object
		content, finish string
		tokens          int
	}{
		{object{}, "Hi 😀 你!", "stop", 6},
		{object{"stop": "😀"}, "Hi ", "stop", 3},
		{object{"stop": []string{"i 😀 你"}}, "H", "stop", 4},
		{object{"stop": []string{"Hi 😀 你!", " 你"}}, "Hi 😀", "stop", 4}, // the one that completes first
		{object{"stop": []string{"Hi"}}, "", "stop", 1},
		{object{"stop": []string{"你!?"}}, "Hi 😀 你!", "stop", 6}, // held, and released at the end
		{object{"stop": []string{"\uFFFD", "", "Hello"}}, "Hi 😀 你!", "stop", 6},
		{object{"stop": []string{"😀 你"}, "max_tokens": 3}, "Hi 😀 ", "length", 3},
		{object{"stop": []string{"😀"}, "max_tokens": 3}, "Hi ", "stop", 3},
		{object{"max_tokens": 2}, "Hi ", "length", 2},
		{object{"max_completion_tokens": 4}, "Hi 😀 你", "length", 4},
		{object{"max_tokens": 1, "max_completion_tokens": 4}, "Hi 😀 你", "length", 4},
		{object{"max_tokens": 6}, "Hi 😀 你!", "stop", 6},
		{object{"max_tokens": -1}, "Hi 😀 你!", "stop", 6},
		{object{"max_tokens": math.MaxInt64}, "Hi 😀 你!", "stop", 6},
		{object{"max_tokens": 1e30}, "Hi 😀 你!", "stop", 6},
	} {
		t.Run(fmt.Sprint(c.fields), func(t *testing.T) {
			reply := s.chatBothWays(t, asking("Hello", c.fields))
			equal(t, "the content", reply.content(), c.content)
			equal(t, "the finish", reply.Choices[0].Finish, c.finish)
			equal(t, "completion_tokens", reply.Usage.integer("completion_tokens"), c.tokens)
		})
	}
}

func TestChatChoicesAndUsage(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji, "--parallel", "2")
	for _, n := range []int{1, 3, 128} {
		reply := s.chatBothWays(t, asking("Hello", object{"n": n}))
		equal(t, "the number of choices", len(reply.Choices), n)
		for _, choice := range reply.Choices {
			equal(t, "a choice", choice.Content+choice.Finish, "Hi 😀 你!stop")
		}
		prompt := chatMLOverhead + len("Hello")
		equal(t, "prompt_tokens", reply.Usage.integer("prompt_tokens"), prompt)
		equal(t, "completion_tokens", reply.Usage.integer("completion_tokens"), 6*n)
		equal(t, "total_tokens", reply.Usage.integer("total_tokens"), prompt+6*n)
		equal(t, "cached_tokens", reply.cached(), prompt-1)
	}
}

func TestChatLogprobsCarryRawBytes(t *testing.T) {
	t.Parallel()
	s, pieces := startScripted(t, splitEmoji), splitEmoji.Replies[0].Pieces
	for _, count := range []int{2, len(pieces)} { // two end inside a character
		entries := s.chatBothWays(t, asking("Hello", object{"logprobs": true, "top_logprobs": 3, "max_tokens": count})).Choices[0].Logprobs
		if len(entries) != count {
			t.Fatalf("there are %d entries for %d tokens", len(entries), count)
		}
		for i, entry := range entries {
			equal(t, "the bytes", logprobBytes(entry), pieces[i])
			equal(t, "the likeliest token", logprobBytes(entry.at("top_logprobs.0")), pieces[i])
			equal(t, "the number of alternatives", len(entry.list("top_logprobs")), 3)
			if own, second := entry.number("logprob"), entry.number("top_logprobs.1.logprob"); own > 0 || own < -0.001 || second > -10 {
				t.Errorf("a sure token has the logprob %v, and the next best %v", own, second)
			}
		}
		equal(t, "the token's name", entries[0].text("token"), `Hi \xf0`)
	}
	equal(t, "logprobs that nobody asked for", len(s.chatBothWays(t, asking("Hello")).Choices[0].Logprobs), 0)
}

func logprobBytes(entry document) string {
	var raw []byte
	for _, b := range entry.list("bytes") {
		raw = append(raw, byte(b.integer("")))
	}
	return string(raw)
}

func TestChatConformsToTheSpecification(t *testing.T) {
	t.Parallel()
	s := startScripted(t, weatherScript(t))
	var wholes, chunks []document
	for _, body := range []object{
		asking("Hello"),
		asking("Hello", object{"n": 2, "max_tokens": 3, "logprobs": true, "top_logprobs": 2}),
		asking("Hello", object{"logprobs": true, "stop": " Hi"}),
		asking(weatherQuestion, object{"tools": []object{weatherFunction}, "logprobs": true}),
	} {
		wholes = append(wholes, s.post(t, chatRoute, body).ok(t))
		for _, fields := range []object{{"stream": true}, streamedWithUsage} {
			chunks = append(chunks, chatChunks(t, s.stream(t, chatRoute, merged(body, fields)).rest(t))...)
		}
	}
	if wholes[0].text("id") == wholes[1].text("id") {
		t.Error("two replies have one id")
	}
	conforms(t, "CreateChatCompletionResponse", wholes...)
	conforms(t, "CreateChatCompletionStreamResponse", chunks...)
	conforms(t, "ListModelsResponse", s.get(t, "/v1/models").ok(t))
	conforms(t, "ErrorResponse", s.post(t, chatRoute, "{").expect(t, http.StatusBadRequest), s.post(t, chatRoute, "{}").expect(t, http.StatusBadRequest))
	t.Run("the validator can fail", func(t *testing.T) {
		if specifiedSchema(t, "CreateChatCompletionResponse").Validate(chunks[0].value) == nil {
			t.Error("a chunk passes for a whole reply")
		}
	})
}

func TestChatSentinelIsLeftOutOnlyForOldHubClients(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	for agent, want := range map[string]bool{
		"unknown/None; hf_hub/0.24.5; python/3.11.7": false,
		"unknown/None; hf_hub/0.9.1; python/3.11.7":  false,
		"hf_hub/0.24.0.dev0":                         false,
		"unknown/None; hf_hub/0.24.6; python/3.11.7": true,
		"unknown/None; hf_hub/0.24.10":               true,
		"unknown/None; hf_hub/0.100.0":               true,
		"unknown/None; hf_hub/1.0.0":                 true,
		"not_hf_hub/0.1.0":                           true,
		"curl/0.24.5":                                true,
		"":                                           true,
	} {
		events := s.stream(t, chatRoute, asking("Hello", object{"stream": true}), "User-Agent", agent).rest(t)
		equal(t, "the sentinel for "+agent, events[len(events)-1].Data == "[DONE]", want)
		chunks := chatChunks(t, events)
		equal(t, "the finish for "+agent, chunks[len(chunks)-1].text("choices.0.finish_reason"), "stop")
	}
}
