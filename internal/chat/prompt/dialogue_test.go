package prompt

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/conversation"
	"verbatim/toolparsers"
)

var conversations = flag.Int("conversations", 60, "the number of random conversations for each template")

func newDialogue(t *testing.T, source string) *Dialogue {
	t.Helper()
	template, err := Compile(source, "<s>", "</s>")
	if err != nil {
		t.Fatal(err)
	}
	d, _ := template.Dialogue(func() (toolparsers.Format, error) { return toolparsers.Detect(template.Model(nil)), nil })
	return d
}

func forSharedTemplates(t *testing.T, test func(*testing.T, *Dialogue)) {
	readShared(t, "conversations.json")
	for _, pattern := range []string{"*.jinja", "newer/*.jinja"} {
		paths, _ := filepath.Glob(filepath.Join(sharedTemplates, pattern))
		for _, path := range paths {
			name, _ := filepath.Rel(sharedTemplates, path)
			t.Run(name, func(t *testing.T) { test(t, newDialogue(t, string(readShared(t, name)))) })
		}
	}
}

// randomMessages returns roles in any order. Most calls are answered.
func randomMessages(random *rand.Rand, withCalls bool) (messages []conversation.Message) {
	add := func(m conversation.Message, hasText bool) {
		if hasText {
			m.Content = fmt.Sprintf("text-%d-end", len(messages))
		}
		messages = append(messages, m)
	}
	id := []string{"", "", "call_0"}[random.IntN(3)] // some clients give every call the same
	roles := []string{"system", "user", "user", "assistant", "assistant"}
	if withCalls {
		roles = append(roles, "call", "call", "tool")
	}
	for range 1 + random.IntN(6) {
		role := roles[random.IntN(len(roles))]
		if role != "call" {
			add(conversation.Message{Role: role}, true)
			continue
		}
		calls := slices.Repeat([]conversation.Call{{ID: id, Name: "probe_tool", Arguments: `{"key": "value"}`}}, 1+random.IntN(2))
		add(conversation.Message{Role: "assistant", Calls: calls}, random.IntN(2) == 0)
		for range len(calls) * min(1, random.IntN(5)) {
			add(conversation.Message{Role: "tool"}, true)
		}
	}
	return linkCalls(messages)
}

func rolesOf(messages []conversation.Message) (roles string) {
	for _, m := range messages {
		roles += fmt.Sprintf(" %s%s", m.Role, strings.Repeat("+call", len(m.Calls)))
	}
	return roles
}

func lacksText(prompt string, messages []conversation.Message) bool {
	return slices.ContainsFunc(messages, func(m conversation.Message) bool { return !strings.Contains(prompt, m.Content) })
}

// withoutTextBesideCalls is for formats in which that is reasoning, which their templates drop from earlier turns.
func withoutTextBesideCalls(messages []conversation.Message) {
	for i := range messages {
		if len(messages[i].Calls) > 0 {
			messages[i].Content = ""
		}
	}
}

func TestAnyConversationRendersWholeOnAnyTemplate(t *testing.T) {
	forSharedTemplates(t, func(t *testing.T, d *Dialogue) {
		if d.Format.Name() == "unknown" {
			return // it is MiroThinker, which leaves out old results on purpose
		}
		random := rand.New(rand.NewPCG(4, 11))
		for i := range *conversations {
			var c conversation.Conversation
			if i%3 > 0 {
				c.Tools = sampleTools
			}
			c.Messages = randomMessages(random, i%2 == 0)
			if name := d.Format.Name(); name == "harmony" || name == "gemma4" {
				withoutTextBesideCalls(c.Messages)
			}
			got, err := d.render(c, Options{})
			if err != nil || lacksText(got, c.Messages) {
				t.Fatalf("%s, %d tools: %v\n%s", rolesOf(c.Messages), len(c.Tools), err, got[max(0, len(got)-900):])
			}
			plain, err := d.Template.Render(d.Format.Prepare(c), Options{})
			if err == nil && !lacksText(plain, c.Messages) && plain != got {
				t.Fatalf("%s, %d tools, needed no fitting:\n%s", rolesOf(c.Messages), len(c.Tools), firstDifference(got, plain))
			}
		}
	})
}

// strictTemplate has no system role, wants turns to alternate, and writes each message once and for all.
const strictTemplate = `{% for m in messages %}
{%- if m.role == "system" or (m.role == "assistant") != (loop.index % 2 == 0) %}{{ raise_exception("Roles must alternate") }}{% endif -%}
<{{ m.role }}>{{ m.content }}</>{% endfor %}<assistant>`

func TestAFittedPromptBeginsTheNext(t *testing.T) {
	d := newDialogue(t, strictTemplate)
	random := rand.New(rand.NewPCG(5, 11))
	for i := range 500 {
		c := conversation.Conversation{Messages: randomMessages(random, i%2 == 0), Tools: sampleTools[:i%2]}
		before, err := d.render(c, Options{})
		if err != nil {
			t.Fatalf("%s: %v", rolesOf(c.Messages), err)
		}
		if c.Messages[len(c.Messages)-1].Role == "assistant" {
			continue
		}
		c.Messages = slices.Concat(c.Messages, []conversation.Message{{Role: "assistant", Content: "reply"}}, randomMessages(random, true))
		if after, _ := d.render(c, Options{}); !strings.HasPrefix(after, before+"reply") {
			t.Fatalf("%s:\n%s", rolesOf(c.Messages), firstDifference(after, before))
		}
	}
}

func TestMessagesTakeTheShapeThatATemplateWants(t *testing.T) {
	for _, source := range []string{
		`{% for m in messages %}<{{ m.role }}>{% for part in m.content %}{{ part.text }}{% endfor %}{% endfor %}`,
		`{% for m in messages %}<{{ m.role }}>{{ m.content[0].text if m.role == "user" else m.content }}{% endfor %}`,
		`{% for m in messages %}{% if m.role == "assistant" and m.reasoning_content is not defined %}{{ raise_exception("No reasoning") }}{% endif %}` +
			`<{{ m.role }}>{{ m.content }}{% endfor %}`,
	} {
		got, err := newDialogue(t, source).render(conversation.Conversation{Messages: sample(systemTurn, userTurn, answerTurn, userTurn)}, Options{})
		if want := "<system>probe_0_text<user>probe_1_text<assistant>probe_2_text<user>probe_3_text"; got != want {
			t.Errorf("%s: got %q, %v", source, got, err)
		}
	}
}

// These would take hours or all memory. Each probe is stopped by its count of steps or bytes.
func TestACostlyTemplateCannotHangTheStart(t *testing.T) {
	for _, source := range []string{
		`{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}`,
		`{% for a in range(10 ** 12) %}{% endfor %}`,
		`{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(60) }}`,
		`{% set n = namespace(s="tools") %}{% for a in range(60) %}{% set n.s = n.s + n.s %}{% endfor %}{{ n.s }}`,
		`{{ "tool_calls" * 100000000000 }}`,
	} {
		t.Run(source, func(t *testing.T) {
			t.Parallel()
			d := newDialogue(t, source)
			d.Template.probe(func() {
				if text, err := d.render(conversation.Conversation{Messages: sample(userTurn)}, Options{}); err == nil {
					t.Errorf("it rendered %d bytes", len(text))
				}
			})
		})
	}
	if _, err := Compile(strings.Repeat("a", maxSource+1), "", ""); err == nil {
		t.Error("a huge template compiled")
	}
}
