package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

const helloMessages = `"messages": [{"role": "user", "content": "Hello"}]`

func gzipped(t *testing.T, text string) []byte {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	must(t, err)
	must(t, writer.Close())
	return packed.Bytes()
}

func TestBadChatFieldsAreNamedBeforeAnyStream(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	many := func(item string, count int) string { return "[" + strings.Repeat(item+",", count-1) + item + "]" }
	tool, schema := `{"type": "function", "function": {"name": "f"}}`, `"response_format": {"type": "json_schema", "json_schema": {"name": "x", "strict": true, "schema": %s}}`
	for field, spellings := range map[string][]string{
		"messages": {`null`, `[]`, `"Hello"`, `{}`, many(`{"role": "user"}`, 8193)},
		"n":        {`0`, `-1`, `129`, `1.5`, `1e99`, `true`}, "max_tokens": {`0`, `-2`, `1.5`, `"many"`, `[]`}, "max_completion_tokens": {`0`},
		"temperature": {`-0.1`, `101`, `1e999`, `"NaN"`, `"hot"`}, "top_p": {`-1`, `1.1`}, "min_p": {`2`}, "top_k": {`-2`, `0.5`},
		"presence_penalty": {`3`}, "frequency_penalty": {`-3`}, "repeat_penalty": {`-1`}, "seed": {`"x"`, `1.5`},
		"logit_bias": {`7`, `{"word": 1}`, `{"-1": 1}`, `{"999999": 1}`, `{"4294967361": 1}`},
		"logprobs":   {`"maybe"`}, "top_logprobs": {`21`, `-1`}, "stream": {`"maybe"`}, "stream_options": {`true`},
		"stop":                 {`7`, many(`"a"`, 257), `"` + strings.Repeat("a", 64<<10+1) + `"`},
		"chat_template_kwargs": {`[]`}, "response_format": {`"json"`},
		"tools": {`{}`, many(tool, 1025)}, "functions": {`[{"name": "f"}]`},
		"tool_choice": {`"sometimes"`, `"required"`, `{"type": "function", "function": {"name": "absent"}}`},
	} {
		for _, value := range spellings {
			expectChatFault(t, s, fmt.Sprintf("%q: %s", field, value), field)
		}
	}
	for fields, param := range map[string]string{
		`"messages": [null]`:                                            "messages[0]",
		`"messages": ["Hello"]`:                                         "messages[0]",
		`"messages": [{"content": "a"}]`:                                "messages[0].role",
		`"messages": [{"role": "user"}, {"role": ""}]`:                  "messages[1].role",
		`"messages": [{"role": "user", "content": 7}]`:                  "messages[0].content",
		`"messages": [{"role": "user", "content": [{"type": "text"}]}]`: "messages[0].content[0].text",
		`"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:"}}]}]`: "messages[0].content[0]",
		`"messages": [{"role": "assistant", "tool_calls": [{"id": "a"}]}]`:                                  "messages[0].tool_calls[0].function",
		`"continue_final_message": true`:                           "messages",
		`"stop": ["a", 7]`:                                         "stop[1]",
		`"logit_bias": {"65": 101}`:                                "logit_bias.65",
		`"tools": [{"type": "retrieval"}]`:                         "tools[0].type",
		`"tools": [{"function": {}}]`:                              "tools[0].function.name",
		`"tools": [{"function": {"name": "a\"b"}}]`:                "tools[0].function.name",
		`"response_format": {"type": "yaml"}`:                      "response_format.type",
		`"response_format": {"type": "json_schema"}`:               "response_format.json_schema",
		fmt.Sprintf(schema, `{"$ref": "#"}`):                       "response_format.json_schema.schema",
		fmt.Sprintf(schema, `{"$ref": "#/$defs/no"}`):              "response_format.json_schema.schema",
		`"tools": [{"function": {"name": "f", "parameters": []}}]`: "tools[0].function.parameters",
		`"tools": [{"function": {"name": "f", "strict": true, "parameters": {"properties": {"a": {"pattern": "(a)\\1"}}}}}]`: "tools[0]",
	} {
		expectChatFault(t, s, fields, param)
	}
	equal(t, "the next reply", s.chat(t, asking("Hello")).content(), "Hi 😀 你!")
}

// expectChatFault sends a good request with more fields, which replace those of the same name.
func expectChatFault(t *testing.T, s *server, fields, param string) {
	t.Helper()
	t.Run(fmt.Sprintf("%.70s", fields), func(t *testing.T) {
		fault := s.post(t, chatRoute, `{"stream": true, `+helloMessages+`, `+fields+`}`).refusal(t, http.StatusBadRequest)
		equal(t, "type", fault.text("type"), "invalid_request_error")
		equal(t, "param", fault.text("param"), param)
		mentions(t, fault.text("message"), param)
		if len(fault.text("message")) > 500 {
			t.Errorf("the message has %d bytes", len(fault.text("message")))
		}
	})
}

func TestBadBodiesAndRoutes(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	huge := `{"padding": "` + strings.Repeat("a", 32<<20) + `"}`
	nested := func(depth int) string {
		return `{` + helloMessages + `, "extra": ` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + `}`
	}
	for _, c := range []struct {
		name, route string
		body        any
		encoding    string
		status      int
		words       string
	}{
		{"empty", chatRoute, "", "", 400, "JSON"},
		{"cut", chatRoute, `{"messages": [`, "", 400, "JSON"},
		{"trailing", chatRoute, `{` + helloMessages + `} x`, "", 400, "JSON"},
		{"form", chatRoute, "messages=Hello", "", 400, "JSON"},
		{"array", chatRoute, "[]", "", 400, "object"},
		{"null", chatRoute, "null", "", 400, "object"},
		{"Latin-1", chatRoute, `{"messages": [{"role": "user", "content": "caf` + "\xe9" + `"}]}`, "", 400, "UTF-8"},
		{"deep", chatRoute, nested(129), "", 400, "128"},
		{"very deep", chatRoute, strings.Repeat("[", 1<<20), "", 400, "nested"},
		{"many values", chatRoute, `{"extra": [` + strings.Repeat("0,", 1<<21) + `0]}`, "", 400, "values"},
		{"large", chatRoute, huge, "", 413, "32 MiB"},
		{"large when unpacked", chatRoute, gzipped(t, huge), "gzip", 413, "32 MiB"},
		{"not gzip", chatRoute, "{}", "gzip", 400, "gzip"},
		{"cut gzip", chatRoute, gzipped(t, nested(2))[:30], "gzip", 400, "could not be read"},
		{"unknown encoding", chatRoute, "{}", "br", 400, "Content-Encoding"},
		{"no route", "/v1/nothing", "{}", "", 404, "/v1/nothing"},
		{"no messages", "/apply-template", "{}", "", 400, "messages"},
		{"no text", "/tokenize", "{}", "", 400, "content"},
		{"number for text", "/tokenize", object{"content": 7}, "", 400, "content"},
		{"long text", "/tokenize", object{"content": strings.Repeat("a", 4<<20+1)}, "", 400, "limit"},
		{"no tokens", "/detokenize", "{}", "", 400, "tokens"},
		{"negative token", "/detokenize", object{"tokens": []int{1, -1}}, "", 400, "tokens[1]"},
		{"unknown token", "/detokenize", object{"tokens": []int{999999}}, "", 400, "999999"},
		{"token beyond 32 bits", "/detokenize", object{"tokens": []int64{1<<32 + 65}}, "", 400, "tokens[0]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			mentions(t, s.post(t, c.route, c.body, "Content-Encoding", c.encoding).refusal(t, c.status).text("message"), c.words)
		})
	}
	wrongMethod := s.get(t, chatRoute)
	wrongMethod.refusal(t, http.StatusMethodNotAllowed)
	equal(t, "Allow", wrongMethod.Header.Get("Allow"), "POST")
	equal(t, "the reply at the limit of nesting", wholeChatReply(s.post(t, chatRoute, nested(128)).ok(t)).content(), "Hi 😀 你!")
}

func TestPromptThatDoesNotFitIsRefusedAndNeverCut(t *testing.T) {
	t.Parallel()
	const size = 300 // the engine rounds its own pool up
	s := startScripted(t, testmodel.Script{Replies: []testmodel.Reply{{Pieces: []string{"la "}, Endless: true}}}, "--ctx-size", fmt.Sprint(size))
	ofLength := func(tokens int) object { return asking(strings.Repeat("a", tokens-chatMLOverhead)) }
	for _, room := range []int{1, 2, 200} {
		reply := s.chatBothWays(t, merged(ofLength(size-room), object{"max_tokens": 5000, "n": 2}))
		equal(t, "prompt_tokens", reply.Usage.integer("prompt_tokens"), size-room)
		for _, choice := range reply.Choices {
			equal(t, "a reply that fills the context", choice.Content+choice.Finish, strings.Repeat("la ", room)+"length")
		}
	}
	for _, body := range []object{
		ofLength(size), ofLength(size + 1), ofLength(20 << 20),
		{"messages": slices.Repeat([]object{{"role": "user", "content": ""}}, 8192)},
		asking("Hello", object{"tools": []object{{"function": object{"name": "f", "parameters": object{"title": strings.Repeat("a", 1<<20)}}}}}),
	} {
		fault := s.post(t, chatRoute, merged(body, streamedWithUsage)).refusal(t, http.StatusBadRequest)
		equal(t, "code", fault.text("code"), "context_length_exceeded")
		equal(t, "type", fault.text("type"), "invalid_request_error")
		mentions(t, fault.text("message"), "This model's maximum context length is 300 tokens; prompt is too long: ")
	}
	mentions(t, s.post(t, chatRoute, ofLength(size+1)).refusal(t, http.StatusBadRequest).text("message"), "301 tokens > 300 maximum")
}

func TestOrdinaryVariationsOfAChatRequestGiveTheSameReply(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	const clean = `{"messages": [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Hello"}]}`
	with := func(fields string) string { return "{" + fields + "," + clean[1:] }
	var nulls []string
	for field := range strings.FieldsSeq("model n stop seed stream stream_options temperature top_p max_tokens max_completion_tokens logprobs " +
		"top_logprobs logit_bias presence_penalty frequency_penalty tools tool_choice response_format user chat_template_kwargs") {
		nulls = append(nulls, `"`+field+`": null`)
	}
	wide := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	want, prompt := wholeChatReply(s.post(t, chatRoute, clean).ok(t)).gist(), s.renderedPrompt(t, clean)
	for name, body := range map[string]string{
		"nulls":          with(strings.Join(nulls, ",")),
		"empty values":   with(`"model": "", "tools": [], "stop": [], "logit_bias": {}, "response_format": {}, "functions": [], "tool_choice": "auto"`),
		"another model":  with(`"model": "gpt-4o"`),
		"unknown fields": with(`"store": false, "metadata": {"a": [1]}, "service_tier": "auto"`),
		"loose numbers":  with(`"max_tokens": 50.0, "n": "1", "temperature": "0.5", "stream": "false"`),
		"usage, whole":   with(`"stream_options": {"include_usage": true}`),
		"developer":      strings.Replace(clean, "system", "developer", 1),
		"parts":          strings.Replace(clean, `"Hello"`, `[{"type": "text", "text": "Hello", "cache_control": {}}]`, 1),
		"escapes":        strings.Replace(clean, `"content": "Hello"`, `"cont\u0065nt": "H\u0065llo"`, 1),
		"BOM and CRLF":   "\uFEFF" + strings.ReplaceAll(clean, ", ", ",\r\n") + "\r\n",
		"UTF-16":         wide,
	} {
		t.Run(name, func(t *testing.T) {
			equal(t, "the reply", wholeChatReply(s.post(t, chatRoute, body).ok(t)).gist(), want)
			equal(t, "the prompt", s.renderedPrompt(t, body), prompt)
		})
	}
	for name, r := range map[string]*response{
		"curl's default type": s.post(t, chatRoute, clean, "Content-Type", "application/x-www-form-urlencoded"),
		"gzip":                s.post(t, chatRoute, gzipped(t, clean), "Content-Encoding", "gzip"),
		"no /v1":              s.post(t, "/chat/completions", clean),
		"extra slashes":       s.post(t, "/v1//chat/completions/?api-version=1", clean),
	} {
		equal(t, name, wholeChatReply(r.ok(t)).gist(), want)
	}
}
