package e2e

import (
	"fmt"
	"math"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"verbatim/internal/gguf"
	"verbatim/internal/testmodel"
)

const completionsRoute = "/v1/completions"

// completionScript has fill-in-the-middle tokens, and wants a BOS.
func completionScript() testmodel.Script {
	script := testmodel.Script{AddBOS: true, Markers: []string{"<PRE>", "<SUF>", "<MID>"}, Replies: []testmodel.Reply{
		{Pieces: []string{"é \xf0\x9f", "\x98\x80!", " End"}},
		{Trigger: "ENDLESS", Pieces: []string{"on", " and on"}, Endless: true},
	}}
	for _, name := range []string{"pre", "suf", "mid"} {
		id := script.TokenID("<" + strings.ToUpper(name) + ">")
		script.Metadata = append(script.Metadata, gguf.Field{Key: "tokenizer.ggml.fim_" + name + "_token_id", Value: id})
	}
	return script
}

// complete asks for a whole reply and for a stream, whose choices must join to the same.
func (s *server) complete(t *testing.T, body object) document {
	t.Helper()
	whole := s.post(t, completionsRoute, body).ok(t)
	events := s.stream(t, completionsRoute, merged(body, streamedWithUsage)).rest(t)
	equal(t, "the last event", events[len(events)-1].Data, "[DONE]")
	equal(t, "the usage", events[len(events)-2].json(t).integer("usage.total_tokens"), whole.integer("usage.total_tokens"))
	join := func(replies ...document) string {
		texts, tokens := map[int]string{}, map[int]string{}
		for _, reply := range replies {
			for _, choice := range reply.list("choices") {
				texts[choice.integer("index")] += choice.text("text") + choice.text("finish_reason")
				for i, token := range choice.list("logprobs.tokens") {
					tokens[choice.integer("index")] += fmt.Sprint(token, choice.list("logprobs.text_offset")[i])
				}
			}
		}
		return fmt.Sprint(texts, tokens)
	}
	var chunks []document
	for _, event := range events[:len(events)-1] {
		chunks = append(chunks, event.json(t))
	}
	equal(t, "the stream", join(chunks...), join(whole))
	var filled []document
	for _, reply := range append(chunks, whole) {
		filled = append(filled, parseJSON(t, []byte(unspecifiedNulls.Replace(reply.String()))))
	}
	conforms(t, "CreateCompletionResponse", filled...)
	return whole
}

// unspecifiedNulls fills in the nulls that OpenAI sends, although its one schema for replies and chunks has none.
var unspecifiedNulls = strings.NewReplacer(
	`"finish_reason":null`, `"finish_reason":"stop"`, `,"usage":null`, "",
	`"token_logprobs":[null`, `"token_logprobs":[0`, `"top_logprobs":[null`, `"top_logprobs":[{}`,
)

func TestCompletions(t *testing.T) {
	script := completionScript()
	s := startScripted(t, script)
	const said = "é 😀! End"
	bos := s.post(t, "/tokenize", object{"content": "", "add_special": true}).ok(t).integer("tokens.0")
	for name, c := range map[string]struct {
		body object
		want string // each choice's text and finish, and the tokens of the prompts
	}{
		"text":           {object{"prompt": "Hi"}, said + "/stop 3"},
		"tokens":         {object{"prompt": []int{'H', 'i'}, "echo": true}, "Hi" + said + "/stop 2"},
		"empty":          {object{"prompt": "", "echo": true, "max_tokens": 0}, "/length 1"},
		"stop":           {object{"prompt": "Hi", "stop": "😀"}, "é /stop 3"},
		"default limit":  {object{"prompt": "ENDLESS"}, "on" + strings.Repeat(" and on", 15) + "/length 2"},
		"prompts, and n": {object{"prompt": []any{"a", []int{'b'}}, "n": 2, "echo": true, "max_tokens": 1}, "aé /length aé /length bé /length bé /length 3"},
	} {
		t.Run(name, func(t *testing.T) {
			reply, got := s.complete(t, c.body), ""
			for _, choice := range reply.list("choices") {
				got += choice.text("text") + "/" + choice.text("finish_reason") + " "
			}
			equal(t, "the reply", got+reply.at("usage.prompt_tokens").String(), c.want)
		})
	}
	t.Run("logprobs", func(t *testing.T) {
		logprobs := s.complete(t, object{"prompt": "Hi", "echo": true, "logprobs": 0}).at("choices.0.logprobs")
		equal(t, "the tokens", logprobs.at("tokens").String(), `["H","i","é \\xf0\\x9f","\\x98\\x80!"," End"]`)
		equal(t, "the offsets", logprobs.at("text_offset").String(), "[0,1,2,5,6]")
	})
	t.Run("a client's own BOS keeps its place", func(t *testing.T) {
		scores := s.complete(t, object{"prompt": []int{bos, 'H', 'i'}, "echo": true, "logprobs": 1, "max_tokens": 0}).list("choices.0.logprobs.token_logprobs")
		if len(scores) != 3 || scores[0].value != nil || scores[1].value == nil {
			t.Errorf("got the scores %v, want null and two numbers", scores)
		}
	})
	t.Run("suffix", func(t *testing.T) {
		reply := s.complete(t, object{"prompt": "f(", "suffix": ")"})
		equal(t, "the text", reply.text("choices.0.text"), said)
		s.hasJustReadText(t, reply.integer("usage.prompt_tokens"), "<PRE>f(<SUF>)<MID>")
	})
}

// An evaluation harness scores a text by echoing it. The scores must be those that the model gave while writing it.
func TestCompletionsEchoScoresThePrompt(t *testing.T) {
	path := filepath.Join(t.TempDir(), "random.gguf")
	must(t, testmodel.WriteRandom(path, "llama", 1))
	s := startModel(t, path)
	prompt := []int{'O', 'n', 'c', 'e'}
	ascii := object{} // so that the tokens can be read off the text
	for token := 128; token < 256; token++ {
		ascii[fmt.Sprint(token)] = -100
	}
	written := s.complete(t, object{"prompt": prompt, "temperature": 0, "max_tokens": 8, "logprobs": 0, "logit_bias": ascii}).at("choices.0")
	for _, b := range []byte(written.text("text")) {
		prompt = append(prompt, int(b))
	}
	// All of this prompt is cached by now, and must be scored even so.
	echoed := s.complete(t, object{"prompt": [][]int{prompt}, "echo": true, "max_tokens": 0, "logprobs": 3}).at("choices.0")
	equal(t, "the text", echoed.text("text"), "Once"+written.text("text"))
	scores := echoed.list("logprobs.token_logprobs")
	if len(scores) != 12 || scores[0].value != nil {
		t.Fatalf("got the scores %v, want null and 11 numbers", scores)
	}
	for i, want := range written.list("logprobs.token_logprobs") {
		got, likeliest := scores[4+i].number(""), echoed.list("logprobs.top_logprobs")[4+i].value.(object)
		if got >= 0 || math.Abs(got-want.number("")) > 0.02 || len(likeliest) < 3 || len(likeliest) > 4 {
			t.Errorf("token %d has the score %v beside %v, but was written with %v", i, got, likeliest, want)
		}
	}
}

func TestCompletionsKeepAlive(t *testing.T) {
	s, _ := startBusy(t)
	chunk := s.stream(t, completionsRoute, object{"prompt": "Hi", "stream": true}).next(t).json(t)
	equal(t, "a keep-alive", chunk.at("choices").String(), `[{"finish_reason":null,"index":0,"logprobs":null,"text":""}]`)
}

func TestCompletionsFailInMidStream(t *testing.T) {
	events := interrupted(t, completionsRoute, object{"prompt": "ENDLESS", "max_tokens": -1}, "")
	conforms(t, "ErrorResponse", events[len(events)-1].json(t))
	equal(t, "the error", events[len(events)-1].json(t).text("error.code"), "unavailable")
}

func TestCompletionsRefusals(t *testing.T) {
	s := startScripted(t, agentScript())
	for _, c := range []struct {
		param string
		body  object
	}{
		{"prompt", object{}},
		{"prompt", object{"prompt": []any{}}},
		{"prompt", object{"prompt": []int{1 << 20}}},
		{"prompt", object{"prompt": strings.Repeat("word ", 1000)}},
		{"prompt[1]", object{"prompt": []any{"a", 7}}},
		{"prompt[0]", object{"prompt": []int{-1}}},
		{"suffix", object{"prompt": "a", "suffix": "b"}},
		{"echo", object{"prompt": "a", "suffix": "b", "echo": true}},
		{"best_of", object{"prompt": "a", "best_of": 2}},
		{"logprobs", object{"prompt": "a", "logprobs": 21}},
	} {
		equal(t, fmt.Sprintf("the field at fault in %.60v", c.body), s.post(t, completionsRoute, c.body).refusal(t, http.StatusBadRequest).text("param"), c.param)
	}
	for route, words := range map[string]string{"/v1/embeddings": "cannot make embeddings", "/v1/rerank": "cannot rerank"} {
		body := object{"input": "a", "query": "a", "documents": []string{"b"}}
		mentions(t, s.post(t, route, body).refusal(t, http.StatusBadRequest).text("message"), words, "only generate text")
	}
}
