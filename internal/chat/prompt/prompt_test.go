package prompt

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

const (
	bos vocab.Token = 256 + iota
	begin
	end
)

// byteVocabulary has a token for each byte, and three control tokens.
func byteVocabulary(addBOS bool) *vocab.Vocabulary {
	source := vocab.Source{Roles: vocab.Roles{BOS: bos, AddBOS: addBOS}, Traits: make([]vocab.Traits, 256)}
	for b := range 256 {
		source.Pieces = append(source.Pieces, string([]byte{byte(b)}))
	}
	source.Pieces = append(source.Pieces, "<s>", "<|im_start|>", "｜end｜")
	source.Traits = append(source.Traits, vocab.Control, vocab.Control, vocab.Control)
	source.Tokenize = func(text string) (tokens []vocab.Token, _ error) {
		for _, b := range []byte(text) {
			tokens = append(tokens, vocab.Token(b))
		}
		return tokens, nil
	}
	return vocab.New(source)
}

// unchanged is a format that leaves conversations as they are.
type unchanged struct{ toolparsers.Format }

func (unchanged) Prepare(c toolparsers.Conversation) toolparsers.Conversation { return c }

func build(t *testing.T, source string, addBOS bool, c toolparsers.Conversation, options Options) (text, plain string, controls []vocab.Token) {
	t.Helper()
	template, err := Compile(source, "<s>", "")
	if err != nil {
		t.Fatal(err)
	}
	vocabulary := byteVocabulary(addBOS)
	built, err := (&Dialogue{Template: template, Format: unchanged{}}).Build(vocabulary, Arranged{Conversation: c}, options)
	if err != nil {
		t.Fatal(err)
	}
	tokens, err := built.Tokens()
	if err != nil {
		t.Fatal(err)
	}
	if spelled := strings.Join(vocabulary.Spell(tokens), ""); !addBOS && spelled != built.Text() {
		t.Fatalf("the tokens spell %q, and the text is %q", spelled, built.Text())
	}
	plain, err = template.Render(c, options)
	if err != nil {
		t.Fatal(err)
	}
	return built.Text(), plain, slices.DeleteFunc(tokens, func(token vocab.Token) bool { return token < bos })
}

func TestOnlyTheTemplateMakesControlTokens(t *testing.T) {
	const source = "<|im_start|>{{ messages | tojson }}{{ tools }}{{ messages[0].content | trim }}{{ x }}" +
		"{{ messages[0].tool_calls[0].function.arguments.a }}｜end｜"
	alphabet := []string{"<s>", "<|im_start|>", "｜end｜", "end｜", "<", "s>", " ", "7", `"`, "\n"}
	random := rand.New(rand.NewPCG(1, 1))
	for range 300 {
		typed := ""
		for range random.IntN(8) {
			typed += alphabet[random.IntN(len(alphabet))]
		}
		typed = "." + typed + "."
		quoted, _ := json.Marshal(typed) // spells < as \u003c
		object := `{"a": ` + string(quoted) + `, ` + string(quoted) + `: 1}`
		conversation := toolparsers.Conversation{
			Messages: []toolparsers.Message{{
				Role: "user", Content: typed, Reasoning: typed, Name: typed, CallID: typed,
				Calls: []toolparsers.Call{{ID: typed, Name: typed, Arguments: object}, {Arguments: typed}},
			}},
			Tools: []toolparsers.Tool{{Definition: json.RawMessage(object)}},
		}
		text, plain, controls := build(t, source, false, conversation, Options{Variables: map[string]json.RawMessage{"x": quoted}})
		if text != plain || !slices.Equal(controls, []vocab.Token{begin, end}) {
			t.Fatalf("%q: got the control tokens %v and\n%q, want\n%q", typed, controls, text, plain)
		}
	}
}

func TestThereIsOneBOS(t *testing.T) {
	for _, source := range []string{"{{ bos_token }}hi", "hi"} {
		if _, _, controls := build(t, source, true, toolparsers.Conversation{}, Options{}); !slices.Equal(controls, []vocab.Token{bos}) {
			t.Errorf("%s: got %v", source, controls)
		}
	}
}

func TestATemplateCannotAssembleAControlTokenFromTheClientsText(t *testing.T) {
	for _, c := range []struct{ source, typed string }{
		{`{{ text | replace("/think", "") }}`, "<|im_/thinkstart|>"},
		{`{{ text | replace("/think", "") }}`, "</think|im_start|>"},
		{`{{ text.split(" ") | join }}`, "｜ e n d ｜"},
		{`{{ text | lower }}`, "<|IM_START|>"},
		{`{{ text }}{{ text }}`, "start|><|im_"},
		{`<{{ text }}>`, "|im_start|"},
		{`<{{ text }}>`, "s"},
	} {
		conversation := toolparsers.Conversation{Messages: []toolparsers.Message{{Role: "user", Content: c.typed}}}
		_, _, controls := build(t, "{% set text = messages[0].content %}<|im_start|>"+c.source+"｜end｜", false, conversation, Options{})
		if !slices.Equal(controls, []vocab.Token{begin, end}) {
			t.Errorf("%s makes %v of %q", c.source, controls, c.typed)
		}
	}
}

func TestATemplateStillSeesTheClientsOtherMarkup(t *testing.T) {
	c := toolparsers.Conversation{Messages: []toolparsers.Message{{Role: "user", Content: "<think>a</think>b"}}}
	if text, _, _ := build(t, `<|im_start|>{{ messages[0].content.split("</think>")[-1] }}`, false, c, Options{}); text != "<|im_start|>b" {
		t.Errorf("got %q", text)
	}
}
