package llama

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/testmodel"
	"verbatim/models"
	"verbatim/tokenizer/vocab"
)

const sharedVocabularies = "../../../shared/vocab/ggml-vocab-"

func load(t *testing.T, path string, vocabularyOnly bool) *Model {
	t.Helper()
	info, err := models.Inspect(path)
	if err != nil {
		t.Fatal(err)
	}
	model, err := Load(path, ModelOptions{ControlTokens: info.ControlTokens, VocabularyOnly: vocabularyOnly})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(model.Close)
	return model
}

func eachSharedVocabulary(t *testing.T, test func(t *testing.T, path string, model *Model, lossless bool)) {
	for _, name := range []string{"gpt-2", "llama-spm", "deepseek-coder", "bert-bge"} {
		t.Run(name, func(t *testing.T) {
			path := sharedVocabularies + name + ".gguf"
			if _, err := os.Stat(path); err != nil {
				t.Skipf("the shared vocabularies are absent: %v", err)
			}
			test(t, path, load(t, path, true), name != "bert-bge")
		})
	}
}

func encode(t *testing.T, v *vocab.Vocabulary, text string, lossless bool) []vocab.Token {
	t.Helper()
	tokens, err := v.Encode(text)
	if err != nil {
		t.Fatalf("%.40q: %v", text, err)
	}
	if back := strings.Join(v.Spell(tokens), ""); lossless && back != text {
		t.Errorf("%.60q (%d bytes) comes back as %.60q (%d)", text, len(text), back, len(back))
	}
	return tokens
}

func TestTokensEqualTheReferences(t *testing.T) {
	eachSharedVocabulary(t, func(t *testing.T, path string, model *Model, lossless bool) {
		inputs, _ := os.ReadFile(path + ".inp")
		outputs, _ := os.ReadFile(path + ".out")
		texts, ids := strings.Split(string(inputs), "\n__ggml_vocab_test__\n"), strings.Split(string(outputs), "\n")
		if len(texts) < 40 || len(ids) != len(texts) {
			t.Fatalf("%d texts and %d results", len(texts), len(ids))
		}
		for i, text := range texts[:len(texts)-1] {
			if got, want := fmt.Sprint(encode(t, model.Vocabulary(), text, lossless)), fmt.Sprint(strings.Fields(ids[i])); got != want {
				t.Errorf("%q: got %s, want %s", text, got, want)
			}
		}
	})
}

func TestWordPieceDecomposesAsBERTDoes(t *testing.T) {
	path := sharedVocabularies + "bert-bge.gguf"
	if _, err := os.Stat(path); err != nil {
		t.Skipf("the shared vocabularies are absent: %v", err)
	}
	want := []vocab.Token{1469, 30006, 30021, 29991, 30014, 30020, 29999, 30008, 7668, 7668} // from the tokenizers library
	if got := encode(t, load(t, path, true).Vocabulary(), "한국어 cafe\u0301 café", false); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestLongTextIsCutWithoutChangingATokenOrAByte(t *testing.T) {
	words := []string{"the", " quick", " fox", "'s", "  ", "\n\n", " 123", "你好", "😊", ". ", "\x00", " <s>", " a", "\t"}
	random := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	for text.Len() < 60<<10 {
		text.WriteString(words[random.IntN(len(words))])
	}
	eachSharedVocabulary(t, func(t *testing.T, _ string, model *Model, lossless bool) {
		whole, err := model.tokenize(text.String())
		if got := encode(t, model.Vocabulary(), text.String(), lossless); err != nil || !slices.Equal(got, whole) {
			t.Errorf("%d tokens in pieces differ from %d at once (%v)", len(got), len(whole), err)
		}
	})
}

func TestNoRunOfCharactersCrashesTheTokenizer(t *testing.T) {
	runs := func(t *testing.T, v *vocab.Vocabulary, lossless bool) {
		for _, unit := range []string{"a", " ", "=", "7", "\n", "語", "\u0301"} {
			encode(t, v, strings.Repeat(unit, 40_000)+"x", lossless)
		}
		encode(t, v, "\xff\xc0 broken \xf0\x9f", false)
	}
	eachSharedVocabulary(t, func(t *testing.T, _ string, model *Model, lossless bool) { runs(t, model.Vocabulary(), lossless) })
	for _, pre := range []string{"qwen2", "llama-bpe", "gpt-4o", "deepseek-v3", "tekken"} {
		t.Run(pre, func(t *testing.T) { runs(t, scriptedVocabulary(t, testmodel.Script{Pre: pre}), true) })
	}
}

func scriptedVocabulary(t *testing.T, script testmodel.Script) *vocab.Vocabulary {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model.gguf")
	script.Replies = []testmodel.Reply{{Pieces: []string{"ok"}}}
	if err := script.Write(path); err != nil {
		t.Fatal(err)
	}
	return load(t, path, true).Vocabulary()
}

func TestTheFileDecidesWhichTokensAreControl(t *testing.T) {
	v := scriptedVocabulary(t, testmodel.Script{Markers: []string{"<|start|>", "<|channel|>"}})
	const text = "<|start|>a<|channel|><|im_end|>"
	plain := encode(t, v, text, true)
	markup, err := v.EncodeMarkup(text, nil)
	if len(plain) != len(text) || len(markup) != 4 || err != nil {
		t.Errorf("plain text gives %v, and markup %v, %v", plain, markup, err)
	}
}
