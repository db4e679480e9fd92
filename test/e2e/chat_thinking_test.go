package e2e

import (
	"net/http"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
)

// ponderer reasons between markers that no format knows, and calls tools in a way of its own.
const ponderer = `{% if tools %}{{ tools | tojson }}{% endif %}{% for m in messages %}<|im_start|>{{ m.role }}
{% if m.reasoning_content %}<ponder>{{ m.reasoning_content }}</ponder>{% endif %}{{ m.content }}` +
	`{% for c in m.tool_calls or [] %}<run tool="{{ c.function.name }}">{% for k, v in c.function.arguments.items() %}` +
	`<set key="{{ k }}">{{ v }}</set>{% endfor %}</run>{% endfor %}<|im_end|>{% endfor %}<|im_start|>assistant
`

// ponderingScript reasons for six tokens. Once its thought is closed, it goes on with the same words.
var ponderingScript = testmodel.Script{
	Template: ponderer, Markers: []string{"<ponder>", "</ponder>"},
	Replies: []testmodel.Reply{{Pieces: []string{"<ponder>", "One", " two", " STOP", " four", " five", " six", "</ponder>", "Done", " HALT", " here"}}},
}

func TestALearnedFormatIsAnnouncedAndPrinted(t *testing.T) {
	t.Parallel()
	path := writeScript(t, saying(t, testmodel.Script{Template: ponderer}, "", `<run tool="f"><set key="n">7</set></run>`))
	s := startModel(t, path)
	mentions(t, s.banner(), "learned", "--show-tool-format")
	tool := object{"type": "function", "function": object{"name": "f", "parameters": object{"properties": object{"n": object{"type": "integer"}}}}}
	choice := s.chatBothWays(t, asking("Hello", object{"tools": []object{tool}})).Choices[0]
	equal(t, "the call", choice.Content+choice.Calls[0].Name+choice.Calls[0].Arguments, `f{"n": 7}`)

	shown := launch(t, nil, "--model", path, "--show-tool-format")
	equal(t, "the exit code", shown.exitCode(t), 0)
	mentions(t, shown.banner(), "learned format", "<ponder>{text}</ponder>", `<run tool=\"{name}\">{arguments}</run>`)
}

func TestABudgetClosesTheThought(t *testing.T) {
	t.Parallel()
	s := startScripted(t, ponderingScript)
	thought := func(s *server, fields object) string {
		choice := s.chatBothWays(t, asking("Hello", object{"temperature": 0}, fields)).Choices[0]
		equal(t, "that an answer follows", choice.Content != "" && !strings.Contains(choice.Content, "ponder"), true)
		return choice.Reasoning
	}
	const whole = "One two STOP four five six"
	equal(t, "the thought without a budget", thought(s, nil), whole)
	for _, fields := range []object{
		{"thinking_token_budget": 2}, {"thinking_budget_tokens": 2}, {"reasoning_budget": 2}, {"reasoning": object{"max_tokens": 2}},
		{"thinking": object{"type": "enabled", "budget_tokens": 2}},
	} {
		equal(t, "the thought", thought(s, fields), "One two")
	}
	equal(t, "the thought when the template has no switch", thought(s, object{"reasoning_effort": "none", "max_tokens": 20}), "")
	message, _ := s.message(t, merged(turnsOf("user", "Hello"), object{"thinking": object{"type": "enabled", "budget_tokens": 2}}))
	equal(t, "Anthropic's thought", message.text("content.0.thinking")+"/"+message.text("content.1.type"), "One two/text")
	s.post(t, chatRoute, asking("Hello", object{"thinking_token_budget": -2})).refusal(t, http.StatusBadRequest)

	s = startScripted(t, ponderingScript, "--reasoning-budget", "1")
	equal(t, "the thought under the flag", thought(s, nil), "One")
	equal(t, "the thought when a request lifts it", thought(s, object{"thinking_token_budget": -1}), whole)
}

func TestStopStringsEndOnlyTheAnswer(t *testing.T) {
	t.Parallel()
	choice := startScripted(t, ponderingScript).chatBothWays(t, asking("Hello", object{"stop": []string{"STOP", "ponder", " HALT"}})).Choices[0]
	equal(t, "the reply", strings.Join([]string{choice.Reasoning, choice.Content, choice.Finish}, "/"), "One two STOP four five six/Done/stop")
}
