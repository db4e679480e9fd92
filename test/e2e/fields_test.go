package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"verbatim/internal/testmodel"
)

// treatments reads docs/fields.md: by heading and field, Honoured, Refused or No effect.
func treatments(t *testing.T) map[string]map[string]string {
	text, err := os.ReadFile(filepath.Join(repoRoot, "docs", "fields.md"))
	must(t, err)
	tables := map[string]map[string]string{}
	for _, section := range strings.Split(string(text), "\n## ")[1:] {
		heading, _, _ := strings.Cut(section, "\n")
		tables[heading] = map[string]string{}
		for _, row := range regexp.MustCompile(`(?m)^\| (Honoured|Refused|No effect)[^|]*\| (.*) \|$`).FindAllStringSubmatch(section, -1) {
			for field := range strings.SplitSeq(row[2], ", ") {
				tables[heading][strings.Trim(field, "`")] = row[1]
			}
		}
	}
	for _, route := range []string{chatRoute, completionsRoute, responsesRoute, "/v1/messages"} {
		for field, treatment := range tables["Extensions"] {
			tables[route][field] = treatment
		}
	}
	return tables
}

func propertiesOf(schema *jsonschema.Schema) (names []string) {
	for name := range schema.Properties {
		names = append(names, name)
	}
	for _, part := range append(slices.Clone(schema.AllOf), schema.Ref) {
		if part != nil {
			names = append(names, propertiesOf(part)...)
		}
	}
	return names
}

func TestTheTableOfFieldsIsComplete(t *testing.T) {
	tables := treatments(t)
	specified := map[string][]string{}
	for field := range reflect.TypeFor[anthropic.BetaMessageNewParams]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			specified["/v1/messages"] = append(specified["/v1/messages"], name)
		}
	}
	for route, name := range map[string]string{
		chatRoute: "CreateChatCompletionRequest", completionsRoute: "CreateCompletionRequest", responsesRoute: "CreateResponse",
		"/v1/embeddings": "CreateEmbeddingRequest",
	} {
		specified[route] = propertiesOf(specifiedSchema(t, name))
	}
	for route, fields := range specified {
		equal(t, "that "+route+" has fields", len(fields) >= 5, true)
		for _, field := range fields {
			if tables[route][field] == "" {
				t.Errorf("docs/fields.md does not say what %s does with %s", route, field)
			}
		}
	}
}

// A field that is read has some value that is refused by name. One without effect has none.
func TestFieldsAreTreatedAsTheTableSays(t *testing.T) {
	t.Parallel()
	generator := startScripted(t, saying(t, testmodel.Script{}, "", "Fine."))
	tables := treatments(t)
	for route, body := range map[string]object{
		chatRoute: asking("Hi"), completionsRoute: {"prompt": "Hi"}, responsesRoute: {"input": "Hi"}, "/v1/messages": asking("Hi"),
		"/v1/embeddings": {"input": "Hi"},
	} {
		t.Run(route, func(t *testing.T) {
			s := generator
			if route == "/v1/embeddings" {
				s = startReal(t, "sentence-transformers/all-MiniLM-L6-v2")
			}
			for field, treatment := range tables[route] {
				equal(t, field, s.treatmentOf(t, route, body, field), treatment)
			}
		})
	}
}

func (s *server) treatmentOf(t *testing.T, route string, body object, field string) string {
	refusals := ""
	for _, odd := range []any{[]any{[]any{true}}, "odd", true, object{"effort": 1}} {
		if r := s.post(t, route, merged(body, object{field: odd})); r.Status == http.StatusBadRequest {
			refusals += string(r.Body)
		} else {
			equal(t, "the status with "+field, r.Status, http.StatusOK)
		}
	}
	switch {
	case strings.Contains(refusals, field+": is not supported"):
		return "Refused"
	case strings.Contains(refusals, `"`+field) || field == "model":
		return "Honoured"
	}
	return "No effect"
}

func TestDefaultsOfOtherServersAreNotRefused(t *testing.T) {
	t.Parallel()
	s := startScripted(t, saying(t, testmodel.Script{}, "", "Fine."))
	equal(t, "the reply", s.chat(t, asking("Hi", object{
		"grammar": "", "typical_p": 1.0, "mirostat": 0, "top_n_sigma": -1, "dry_multiplier": "0.0", "bad_words": []any{}, "lora": []any{},
		"modalities": []string{"text"}, "reasoning_format": "auto", "min_tokens": 0, "echo": false, "structured_outputs": object{},
		"samplers": []string{"penalties", "dry", "top_k", "typ_p", "top_p", "min_p", "xtc", "temperature"},
	})).content(), "Fine.")
}

func TestConstraintsInEverySpellingAndDialect(t *testing.T) {
	t.Parallel()
	s := startScripted(t, saying(t, testmodel.Script{}, "", "Fine."))
	north := object{"const": "north"}
	for _, c := range []struct {
		fields object
		want   string
	}{
		{object{"json_schema": north}, `^\s*"north"\s*$`},
		{object{"guided_json": `{"const": "north"}`}, `^\s*"north"\s*$`},
		{object{"structured_outputs": object{"json": north}}, `^\s*"north"\s*$`},
		{object{"guided_regex": `é\d{3}|x`}, `^(é\d{3}|x)$`},
		{object{"structured_outputs": object{"regex": `[a-c]{2}\n"`}}, `^[a-c]{2}\n"$`},
		{object{"guided_choice": []string{"yes", "no 好"}}, `^(yes|no 好)$`},
		{object{"structured_outputs": object{"choice": []string{"up"}}}, `^up$`},
	} {
		limit := object{"max_tokens": 300, "seed": 1}
		for route, got := range map[string]string{
			chatRoute:        s.chat(t, asking("Hi", limit, c.fields)).content(),
			completionsRoute: s.post(t, completionsRoute, merged(object{"prompt": "Hi"}, limit, c.fields)).ok(t).text("choices.0.text"),
			responsesRoute:   s.post(t, responsesRoute, merged(object{"input": "Hi"}, limit, c.fields)).ok(t).text("output.0.content.0.text"),
			messagesRoute:    s.post(t, messagesRoute, asking("Hi", limit, c.fields)).ok(t).text("content.0.text"),
		} {
			if !regexp.MustCompile(c.want).MatchString(got) {
				t.Errorf("%s with %v: got %q", route, c.fields, got)
			}
		}
	}
	format := object{"type": "json_schema", "json_schema": object{"schema": north}}
	mentions(t, s.post(t, completionsRoute, object{"prompt": "Hi", "max_tokens": 300, "response_format": format}).ok(t).text("choices.0.text"), `"north"`)
	for field, fields := range map[string]object{
		"guided_regex":          {"guided_regex": `(a)\1`},
		"guided_choice":         {"guided_choice": []string{"a"}, "response_format": format},
		"add_generation_prompt": {"add_generation_prompt": true, "continue_final_message": true},
	} {
		equal(t, "the field at fault", s.post(t, chatRoute, asking("Hi", fields)).refusal(t, http.StatusBadRequest).text("param"), field)
	}
}

func TestASchemaIsShownAfterAllThatIsCached(t *testing.T) {
	t.Parallel()
	script := saying(t, testmodel.Script{}, "", "Fine.")
	body := asking("Hi", object{"json_schema": object{"title": "Compass"}})
	const start, end = "<|im_start|>user\nHi", "<|im_end|>\n<|im_start|>assistant\n"
	equal(t, "the prompt", startScripted(t, script).renderedPrompt(t, body), start+"\n\nAnswer with JSON that fits this schema:\n"+`{"title":"Compass"}`+end)
	equal(t, "the prompt under the flag", startScripted(t, script, "--no-schema-prompt").renderedPrompt(t, body), start+end)
}
