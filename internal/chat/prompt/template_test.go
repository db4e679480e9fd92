package prompt

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ardanlabs/jinja"

	"verbatim/toolparsers"
)

const sharedTemplates = "../../../../shared/templates"

// differing are the templates that the library renders otherwise than Python's jinja2. docs/architecture.md says how.
var differing = []string{
	"NousResearch-Hermes-2-Pro-Llama-3-8B-tool_use.jinja",
	"NousResearch-Hermes-3-Llama-3.1-8B-tool_use.jinja",
	"meetkai-functionary-medium-v3.1.jinja",
}

func readShared(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(sharedTemplates, name))
	if err != nil {
		t.Skipf("the shared templates are absent: %v", err)
	}
	return data
}

func TestRenderingsEqualPythons(t *testing.T) {
	var suite struct {
		Now           string
		Conversations []struct {
			Name    string
			Context map[string]json.RawMessage
		}
	}
	if err := json.Unmarshal(readShared(t, "conversations.json"), &suite); err != nil {
		t.Fatal(err)
	}
	contexts := map[string]map[string]json.RawMessage{}
	for _, c := range suite.Conversations {
		contexts[c.Name] = c.Context
	}
	lines := bytes.Lines(readShared(t, "expected.jsonl"))
	synctest.Test(t, func(t *testing.T) { // for its clock: some templates print the date
		now, _ := time.ParseInLocation("2006-01-02T15:04:05", suite.Now, time.Local)
		time.Sleep(time.Until(now))
		differs, exact := map[string]bool{}, 0
		for line := range lines {
			var want struct{ Template, Conversation, Prompt, Error string }
			if err := json.Unmarshal(line, &want); err != nil {
				t.Fatal(err)
			}
			got, err := renderContext(string(readShared(t, want.Template)), contexts[want.Conversation])
			words, refuses := strings.CutPrefix(want.Error, "TemplateError: ")
			switch {
			case refuses && (err == nil || !strings.Contains(err.Error(), words)):
				t.Errorf("%s, %s: got %v, want the refusal %q", want.Template, want.Conversation, err, words)
			case want.Error != "": // Python's own type errors need not be copied
			case got == want.Prompt:
				exact++
			default:
				differs[want.Template] = true
				t.Logf("%s, %s: %v\n%s", want.Template, want.Conversation, err, firstDifference(got, want.Prompt))
			}
		}
		if got := slices.Sorted(maps.Keys(differs)); !slices.Equal(got, differing) || exact == 0 {
			t.Errorf("%d renderings are exact; the templates that differ are %q, want %q", exact, got, differing)
		}
	})
}

func renderContext(source string, context map[string]json.RawMessage) (string, error) {
	template, err := Compile(source, "<s>", "</s>")
	if err != nil {
		return "", err
	}
	var values converter
	variables := map[string]jinja.Value{}
	for name, raw := range context {
		variables[name] = values.fromJSON(raw)
	}
	return template.execute(variables, newWatchdog(Options{}, 0, nil))
}

func firstDifference(got, want string) string {
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	at = max(0, at-30)
	return "got  " + got[at:min(len(got), at+100)] + "\nwant " + want[at:min(len(want), at+100)]
}

func render(t *testing.T, source, value string) (string, error) {
	t.Helper()
	template, err := Compile(source, "", "")
	if err != nil {
		t.Fatal(err)
	}
	return template.Render(toolparsers.Conversation{}, Options{Variables: map[string]json.RawMessage{"x": json.RawMessage(value)}})
}

func TestValuesKeepTheirOrderAndKind(t *testing.T) {
	const value = `{"z": 0.0, "a": [0, 123456789012345678901234567890, -1.5, 1e999], "m": null}`
	if got, err := render(t, "{{ x | tojson }} {{ tools is defined }}", value); err != nil || got != value+" False" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEndlessRecursionIsAnError(t *testing.T) {
	_, err := render(t, "{% macro f(n) -%} {{ f(n) }} {%- endmacro %}{{ f(x) }}", "1")
	if err == nil || !strings.Contains(err.Error(), "recurses") || len(err.Error()) > 500 {
		t.Errorf("got %.600v", err)
	}
}

func TestRecursionOverTheDeepestJSONIsAllowed(t *testing.T) {
	const walk = "{% macro f(v) %}{% for i in v %}{% if true %}.{{ f(i) | trim }}{% endif %}{% endfor %}{% endmacro %}{{ f(x) }}"
	got, err := render(t, walk, strings.Repeat("[", maxDepth)+strings.Repeat("]", maxDepth))
	if err != nil || got != strings.Repeat(".", maxDepth-1) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRenderingIsBoundedInBytesAndStepsAndEndsWithItsClient(t *testing.T) {
	left := make(chan struct{})
	close(left)
	text := `"` + strings.Repeat("a", 1<<20) + `"`
	large := Variables{"x": json.RawMessage(text), "list": json.RawMessage("[" + text + "]")}
	for _, c := range []struct {
		body, want string
		options    Options
	}{
		{"{{ x }}", "writes over", Options{Variables: large}},
		{"{{- list -}}", "writes over", Options{Variables: large}},
		{"{% set n.s = n.s ~ x %}", "writes over", Options{Variables: large}},
		{"{% for j in range(999) %}{% endfor %}", "steps", Options{Variables: large, isSample: true}},
		{".", "has left", Options{Done: left}},
	} {
		template, err := Compile(`{% set n = namespace(s="") %}{% for i in range(999 if x else 0) %}`+c.body+"{% endfor %}", "", "")
		if err == nil {
			_, err = template.Render(toolparsers.Conversation{}, c.options)
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v", c.body, err)
		}
	}
}

func TestTheWatchdogChangesNoText(t *testing.T) {
	const source = `{{ "{% for a in b %}" }}{# {% for #}{% for i in ["%}"] -%} {{ i }}{% endfor %}`
	if got, err := render(t, source, "1"); err != nil || got != "{% for a in b %}%}" {
		t.Errorf("got %q, %v", got, err)
	}
}
