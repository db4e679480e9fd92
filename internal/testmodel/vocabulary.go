package testmodel

import "strings"

// ChatML is the chat template of every model here that is not given another.
const ChatML = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

const (
	beginText = "<s>"
	beginTurn = "<|im_start|>"
	endTurn   = "<|im_end|>"
)

// GGUF's token types.
const (
	normal      int32 = 1
	control     int32 = 3
	userDefined int32 = 4 // matched anywhere in a prompt
)

// vocabulary is a byte-level BPE vocabulary. Its first 256 ids are the bytes.
type vocabulary struct {
	texts  []string
	kinds  []int32
	ids    map[string]int
	merges []string
}

func newVocabulary(controls ...string) *vocabulary {
	v := &vocabulary{ids: map[string]int{}}
	for b := range 256 {
		v.add(string([]byte{byte(b)}), normal)
	}
	v.add(beginText, control)
	for _, text := range controls {
		v.add(text, control)
	}
	return v
}

// add appends a token. One that exists keeps its id and kind.
func (v *vocabulary) add(text string, kind int32) {
	if _, exists := v.ids[text]; !exists {
		v.ids[text] = len(v.texts)
		v.texts = append(v.texts, text)
		v.kinds = append(v.kinds, kind)
	}
}

// describe writes the tokenizer's fields.
func (v *vocabulary) describe(f *file, pre, end string) {
	tokens := make([]string, len(v.texts))
	for id, text := range v.texts {
		tokens[id] = text
		if v.kinds[id] == normal {
			tokens[id] = spell(text)
		}
	}
	merges := v.merges
	if merges == nil {
		merges = []string{beginText + " " + beginText} // readers want one; this one can never apply
	}
	f.set("tokenizer.ggml.model", "gpt2")
	f.set("tokenizer.ggml.pre", pre)
	f.set("tokenizer.ggml.tokens", tokens)
	f.set("tokenizer.ggml.token_type", v.kinds)
	f.set("tokenizer.ggml.merges", merges)
	f.set("tokenizer.ggml.bos_token_id", v.ids[beginText])
	f.set("tokenizer.ggml.eos_token_id", v.ids[end])
	f.set("tokenizer.ggml.add_bos_token", false)
}

// spell writes bytes in GPT-2's alphabet, which moves the unprintable ones, in order, to U+0100 and up.
func spell(text string) string {
	var out strings.Builder
	for _, b := range []byte(text) {
		switch r := rune(b); {
		case r <= ' ':
			out.WriteRune(0x100 + r)
		case 0x7f <= r && r <= 0xa0:
			out.WriteRune(0x121 + r - 0x7f)
		case r == 0xad:
			out.WriteRune(0x143)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}
