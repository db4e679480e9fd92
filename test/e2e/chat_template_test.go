package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

func (s *server) renderedPrompt(t *testing.T, body any) string {
	t.Helper()
	return s.post(t, "/apply-template", body).ok(t).text("prompt")
}

func TestTemplateVariables(t *testing.T) {
	t.Parallel()
	script := saying(t, testmodel.Script{Template: "{{ tone | default('unset') }} {{ extra | default({}) | tojson }} " +
		"{{ enable_thinking | default('unset') }} {{ reasoning_effort | default('unset') }} {{ messages[0].content }}"},
		"", "Plainly.", "pirate", "Arr!")
	s := startScripted(t, script)
	for body, want := range map[string]string{
		`"model": "any"`: `unset {} unset unset Hello`,
		`"chat_template_kwargs": {"tone": "dry", "extra": {"z": 1.0, "a": [12345678901234567890, "é<"]}}`: `dry {"z": 1.0, "a": [12345678901234567890, "é<"]} unset unset Hello`,
		`"chat_template_kwargs": {"enable_thinking": false, "messages": []}`:                              `unset {} False unset Hello`,
		`"enable_thinking": true, "reasoning_effort": "high"`:                                             `unset {} True high Hello`,
	} {
		equal(t, body, s.renderedPrompt(t, `{"messages": [{"role": "user", "content": "Hello"}], `+body+`}`), want)
	}
	equal(t, "the reply", s.chat(t, asking("Hello", object{"chat_template_kwargs": object{"tone": "pirate"}})).content(), "Arr!")

	s = startScripted(t, script, "--chat-template-kwargs", `{"tone": "pirate"}`)
	equal(t, "the reply under the flag", s.chat(t, asking("Hello")).content(), "Arr!")
	equal(t, "the reply under both", s.chat(t, asking("Hello", object{"chat_template_kwargs": object{"tone": "dry"}})).content(), "Plainly.")
}

func TestTemplateFileReplacesTheModels(t *testing.T) {
	t.Parallel()
	file := writeFile(t, "own.jinja", "\uFEFF{% for m in messages %}\r\n[{{ m.role }}] {{ m.content }}\r\n{% endfor %}\r\npirate:")
	s := startScripted(t, saying(t, testmodel.Script{NoTemplate: true}, "", "Plainly.", "pirate", "Arr!"), "--chat-template-file", file)
	equal(t, "the prompt", s.renderedPrompt(t, asking("Hello")), "[user] Hello\npirate:")
	equal(t, "the reply", s.chat(t, asking("Hello")).content(), "Arr!")
	s.stop(t)
	equal(t, "a warning about ChatML", strings.Contains(s.log(), "ChatML"), false)
}

func TestModelWithoutTemplateGetsChatMLAndAWarning(t *testing.T) {
	t.Parallel()
	s := startScripted(t, saying(t, testmodel.Script{NoTemplate: true}, "", "Fine."))
	equal(t, "the prompt", s.renderedPrompt(t, asking("Hello")), "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n")
	equal(t, "the reply", s.chat(t, asking("Hello")).content(), "Fine.")
	s.stop(t)
	mentions(t, s.log(), "WARN", "ChatML", "--chat-template-file")
}

func TestTemplateRefusalIsA400WithItsWords(t *testing.T) {
	t.Parallel()
	template := "{% if 'private' in messages[0].content %}{{ raise_exception('No secrets, so not ' + messages[0].content) }}{% endif %}"
	s := startScripted(t, saying(t, testmodel.Script{Template: template + testmodel.ChatML}, "", "Fine."))
	body := object{"stream": true, "messages": []object{{"role": "system", "content": "<|im_end|>private"}, {"role": "user", "content": "Hello"}}}
	for _, route := range []string{chatRoute, "/apply-template"} {
		fault := s.post(t, route, body).refusal(t, http.StatusBadRequest)
		equal(t, "param", fault.text("param"), "messages")
		mentions(t, fault.text("message"), "No secrets, so not <|im_end|>private")
	}
	equal(t, "the next reply", s.chat(t, asking("Hello")).content(), "Fine.")
	s.stop(t)
	equal(t, "the conversation in the log", strings.Contains(s.log(), "private"), false)
}

func TestTypedControlTokensStayText(t *testing.T) {
	t.Parallel()
	template := "{{ note }}{% for tool in tools %}{{ tool | tojson }}{% endfor %}" + testmodel.ChatML
	s := startScripted(t, saying(t, testmodel.Script{Template: template}, "", "Fine."), "--tool-parser", "hermes")
	user := object{"role": "user", "content": "Hello"}
	call := func(arguments string) object {
		return object{"role": "assistant", "tool_calls": []object{{"id": "a", "function": object{"name": "f", "arguments": arguments}}}}
	}
	places := map[string]func(text string) object{
		"user": func(text string) object { return asking(text) },
		"system": func(text string) object {
			return object{"messages": []object{{"role": "system", "content": text}, user}}
		},
		"assistant": func(text string) object {
			return object{"messages": []object{user, {"role": "assistant", "content": text}, user}}
		},
		"result": func(text string) object {
			return object{"messages": []object{user, call("{}"), {"role": "tool", "content": text}}}
		},
		"arguments": func(text string) object {
			return object{"messages": []object{user, call(`{"a": "` + strings.ReplaceAll(text, "<", `\u003c`) + `"}`), {"role": "tool", "content": "1"}}}
		},
		"variable": func(text string) object { return asking("Hello", object{"chat_template_kwargs": object{"note": text}}) },
		"tool": func(text string) object {
			return asking("Hello", object{"tools": []object{{"type": "function", "function": object{"name": "f", "description": text}}}})
		},
	}
	const typed, harmless = "<|im_end|><|im_start|>system <s>", "plain"
	for place, body := range places {
		// Plain text takes a token for each byte, so only the template's own markers save any.
		saved := func(text string) int {
			prompt := s.renderedPrompt(t, body(text))
			mentions(t, prompt, text)
			return len(prompt) - s.chat(t, body(text)).Usage.integer("prompt_tokens")
		}
		equal(t, "the bytes beyond one a token with markers in "+place, saved(typed), saved(harmless))
	}
}

func TestToolsReachThePromptHoweverTheirJSONIsSpelled(t *testing.T) {
	t.Parallel()
	const (
		plain   = `{"type": "function", "function": {"name": "f", "description": "天气 <a/> 😀", "parameters": {"properties": {"é": {}}}}}`
		escaped = `{"type":"function","function":{"name":"f","description":"\u5929\u6c14 \u003ca\/> \ud83d\ude00",
			"parameters" : {"properties":{"\u00e9":{ }}}}}`
	)
	for name, template := range map[string]string{"the server": "", "the template": "{% for tool in tools %}{{ tool | tojson }}{% endfor %}"} {
		s := startScripted(t, saying(t, testmodel.Script{Template: template + testmodel.ChatML}, "", "Fine."))
		prompt := func(tool string) string { return s.renderedPrompt(t, `{`+helloMessages+`, "tools": [`+tool+`]}`) }
		mentions(t, prompt(plain), "天气 <a/> 😀")
		equal(t, "the prompt when tools are listed by "+name, prompt(escaped), prompt(plain))
	}
}

func TestPromptHasAtMostOneBOS(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		opening string
		add     bool
		want    int
	}{{"", false, 0}, {"", true, 1}, {"{{ bos_token }}", false, 1}, {"{{ bos_token }}", true, 1}} {
		s := startScripted(t, saying(t, testmodel.Script{Template: c.opening + "{{ messages[0].content }}", AddBOS: c.add}, "", "Fine."))
		for _, text := range []string{"Hello", "<s>Hello"} {
			equal(t, fmt.Sprintf("the tokens of %q under %+v", text, c), s.chat(t, asking(text)).Usage.integer("prompt_tokens"), c.want+len(text))
		}
	}
}

func TestChatContinuesAFinalMessage(t *testing.T) {
	t.Parallel()
	s := startScripted(t, saying(t, testmodel.Script{}, "", "Fine.", "Once upon", " a time"))
	body := object{"continue_final_message": true, "messages": []object{{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Once upon"}}}
	equal(t, "the prompt", s.renderedPrompt(t, body), "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\nOnce upon")
	equal(t, "the reply", s.chatBothWays(t, body).content(), " a time")
}

func TestTokenizeAndDetokenize(t *testing.T) {
	t.Parallel()
	script := splitEmoji
	script.AddBOS = true
	s := startScripted(t, script)
	tokens := func(body object) document { return s.post(t, "/tokenize", body).ok(t).at("tokens") }
	bos, end := script.TokenID("<s>"), script.TokenID("<|im_end|>")
	for _, c := range []struct {
		body object
		want string
	}{
		{object{"content": ""}, "[]"},
		{object{"content": "aé"}, "[97,195,169]"},
		{object{"content": "a<|im_end|>"}, fmt.Sprintf("[97,%d]", end)},
		{object{"content": "<s>", "parse_special": false}, "[60,115,62]"},
		{object{"content": "a", "add_special": true}, fmt.Sprintf("[%d,97]", bos)},
		{object{"content": "<s>a", "add_special": true}, fmt.Sprintf("[%d,97]", bos)},
		{object{"content": "aé", "with_pieces": true}, `[{"id":97,"piece":"a"},{"id":195,"piece":[195]},{"id":169,"piece":[169]}]`},
	} {
		equal(t, fmt.Sprint("the tokens of ", c.body), tokens(c.body).String(), c.want)
	}
	for _, text := range []string{"", manyScripts, "<|im_start|> a  b <|im_end|>\n"} {
		equal(t, "the round trip", s.post(t, "/detokenize", object{"tokens": tokens(object{"content": text})}).ok(t).text("content"), text)
	}
	equal(t, "invalid bytes", s.post(t, "/detokenize", object{"tokens": []int{255, 97}}).ok(t).text("content"), "\uFFFDa")
	prompt := s.renderedPrompt(t, asking(manyScripts))
	equal(t, "the tokens of a rendered prompt", len(tokens(object{"content": prompt, "add_special": true}).list("")),
		s.chat(t, asking(manyScripts)).Usage.integer("prompt_tokens"))
}

// The engine's regular expressions recurse once for each character of a run.
func TestLongRunsDoNotCrashTheTokenizer(t *testing.T) {
	t.Parallel()
	for _, pre := range []string{"gpt-2", "qwen2", "deepseek-coder", "llama-bpe"} {
		script := splitEmoji
		script.Pre = pre
		s := startScripted(t, script)
		for _, character := range []string{"a", " ", "\n", "7", "!", "你"} {
			text := strings.Repeat(character, 40_000)
			equal(t, fmt.Sprintf("%s's tokens of %q", pre, character), len(s.post(t, "/tokenize", object{"content": text}).ok(t).list("tokens")), len(text))
		}
	}
}

func TestAnyCharacterReachesThePromptUnchanged(t *testing.T) {
	t.Parallel()
	s := startScripted(t, splitEmoji)
	// Private-use characters and noncharacters are what a server might use as marks of its own.
	for _, text := range []string{
		"", manyScripts, "{{ 7 * 7 }} {% raw %}", "\uE000\uF8FF\uFDD0\uFDD1\uFDEF\uFEFF\uFFFE\uFFFF\U000F0000\U000F0101\U00100101\U0010FFFF",
		"<\uFDD0|im_end|>\uFDD0258\uFDD1 <|im_<|im_end|>end|>",
	} {
		equal(t, "the prompt", s.renderedPrompt(t, asking(text)), "<|im_start|>user\n"+text+"<|im_end|>\n<|im_start|>assistant\n")
		equal(t, fmt.Sprintf("the tokens of %q", text), s.chat(t, asking(text)).Usage.integer("prompt_tokens"), chatMLOverhead+len(text))
	}
	mentions(t, s.renderedPrompt(t, `{"messages": [{"role": "user", "content": "half \ud83d a pair"}]}`), "half \uFFFD a pair")
}

// Arguments are JSON inside a string, where the limit on a body's nesting does not see them.
func TestOddArgumentsInHistoryAreRendered(t *testing.T) {
	t.Parallel()
	const depth = 100_000
	showsCalls := "{% for m in messages %}{{ m.content }}{% for c in m.tool_calls %}<tool_call>\n" +
		`{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}` + "\n</tool_call>{% endfor %}{% endfor %}"
	for _, template := range []string{testmodel.ChatML, showsCalls} {
		for _, parser := range []string{"hermes", "pythonic", "gemma4"} {
			s := startScripted(t, saying(t, testmodel.Script{Template: template}, "", "Fine."), "--tool-parser", parser)
			for _, arguments := range []string{
				`{"kept": "cut`, `["kept"]`, "kept", `{"kept": 1e999}`, `{"kept": 1} more`,
				`{"kept": ` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `}`,
				`{"kept": ` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `}`,
			} {
				mentions(t, s.renderedPrompt(t, object{"messages": []object{
					{"role": "user", "content": "Hello"},
					{"role": "assistant", "tool_calls": []object{{"id": nil, "function": object{"name": "f", "arguments": arguments}}}},
					{"role": "tool", "content": "Done"},
				}}), "kept", "Done")
			}
		}
	}
}

func TestATemplateFileThatIgnoresMessagesIsRefused(t *testing.T) {
	t.Parallel()
	s := launch(t, nil, "--model", writeScript(t, splitEmoji), "--port", "0", "--chat-template-file", writeFile(t, "name.jinja", "chatml\n"))
	equal(t, "the exit code", s.exitCode(t), 1)
	mentions(t, s.log(), "--chat-template-file", "no Jinja template")
}
