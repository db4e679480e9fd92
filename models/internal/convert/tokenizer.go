package convert

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// GGUF's token types.
const (
	tokenNormal      int32 = 1
	tokenControl     int32 = 3
	tokenUserDefined int32 = 4
	tokenUnused      int32 = 5
)

// tokenizerFile is tokenizer.json.
type tokenizerFile struct {
	Added []struct {
		ID                      int
		Content                 string
		Special, LStrip, RStrip bool
	} `json:"added_tokens"`
	Normalizer    step `json:"normalizer"`
	PreTokenizer  step `json:"pre_tokenizer"`
	PostProcessor step `json:"post_processor"`
	Model         struct {
		Type         string
		Vocab        json.RawMessage // a list for Unigram, which is refused before this is read
		Merges       []merge
		Unknown      string `json:"unk_token"`
		Continuation string `json:"continuing_subword_prefix"`
		WordEnd      string `json:"end_of_word_suffix"`
		ByteFallback bool   `json:"byte_fallback"`
		IgnoreMerges bool   `json:"ignore_merges"`
	}

	ids map[string]int // of the vocabulary and the added tokens
}

// merge is two tokens and a space between, which newer files write as a pair.
type merge string

func (m *merge) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(m))
	}
	var pair []string
	err := json.Unmarshal(data, &pair)
	*m = merge(strings.Join(pair, " "))
	return err
}

// vocabulary returns the tokens and their types, padded to the rows of the embedding matrix.
func (t *tokenizerFile) vocabulary(size int) (tokens []string, types []int32, err error) {
	if err := json.Unmarshal(t.Model.Vocab, &t.ids); err != nil || len(t.ids) == 0 {
		return nil, nil, unsupported("a tokenizer.json without a vocabulary")
	}
	tokens = make([]string, size)
	types = slices.Repeat([]int32{tokenUnused}, size)
	for _, added := range t.Added {
		t.ids[added.Content] = added.ID
	}
	for token, id := range t.ids {
		if id < 0 || id >= size {
			return nil, nil, unsupported("a tokenizer with the id %d for a model of %d tokens", id, size)
		}
		tokens[id], types[id] = token, tokenNormal
	}
	for _, added := range t.Added {
		id := t.ids[added.Content]
		tokens[id], types[id] = added.Content, tokenUserDefined
		if added.Special || looksLikeControl(added.Content) {
			types[id] = tokenControl
		}
	}
	for id := range tokens {
		if types[id] == tokenUnused {
			tokens[id] = fmt.Sprintf("[PAD%d]", id)
		}
	}
	return tokens, types, nil
}

// looksLikeControl catches the markers of turns that their makers forgot to call special.
func looksLikeControl(token string) bool {
	return slices.ContainsFunc([]string{"|", "｜"}, func(bar string) bool {
		return strings.HasPrefix(token, "<"+bar) && strings.HasSuffix(token, bar+">")
	})
}

func (p *Plan) setVocabulary(model, pre string, tokens []string, types []int32) {
	p.set("tokenizer.ggml.model", model)
	p.set("tokenizer.ggml.pre", pre)
	p.set("tokenizer.ggml.tokens", tokens)
	p.set("tokenizer.ggml.token_type", types)
}

// setSpecial records the first of the ids, if there is one.
func (p *Plan) setSpecial(name string, ids ...int) {
	if len(ids) > 0 {
		p.set("tokenizer.ggml."+name+"_token_id", uint32(ids[0]))
	}
}

// find returns a token's id, or nothing.
func (t *tokenizerFile) find(token string) []int {
	if id, ok := t.ids[token]; ok {
		return []int{id}
	}
	return nil
}

func (p *Plan) planBPE(c config) error {
	var t tokenizerFile
	if err := p.source.required("tokenizer.json", &t); err != nil {
		return err
	}
	pre, err := t.preTokenizer()
	if err != nil {
		return err
	}
	tokens, types, err := t.vocabulary(c.Vocabulary)
	if err != nil {
		return err
	}
	merges := make([]string, len(t.Model.Merges))
	for i, m := range t.Model.Merges {
		merges[i] = string(m)
	}
	p.setVocabulary("gpt2", pre, tokens, types)
	p.set("tokenizer.ggml.merges", merges)
	return p.planChat(c, &t)
}

func (p *Plan) planWordPiece(c config) error {
	var t tokenizerFile
	if err := p.source.required("tokenizer.json", &t); err != nil {
		return err
	}
	// The engine always lowers the case, strips accents and splits Chinese characters.
	n := t.Normalizer
	if t.Model.Type != "WordPiece" || t.PreTokenizer.Type != "BertPreTokenizer" || n.Type != "BertNormalizer" ||
		!n.Lowercase || !orTrue(n.StripAccents) || !orTrue(n.SplitChinese) {
		return unsupported("a BERT tokenizer other than the uncased WordPiece one")
	}
	tokens, types, err := t.vocabulary(c.Vocabulary)
	if err != nil {
		return err
	}
	for id, token := range tokens { // the engine marks the starts of words instead of their continuations
		if rest, continues := strings.CutPrefix(token, cmp.Or(t.Model.Continuation, "##")); continues && rest != "" {
			tokens[id] = rest
		} else if types[id] == tokenNormal {
			tokens[id] = "▁" + token
		}
	}
	first := t.find("[CLS]")
	separator := t.find("[SEP]")
	unknown := t.find(t.Model.Unknown)
	if first == nil || separator == nil || unknown == nil {
		return unsupported("a BERT tokenizer without [CLS], [SEP] and an unknown token")
	}
	p.setVocabulary("bert", "default", tokens, types)
	p.setSpecial("bos", first...)
	p.setSpecial("eos", separator...)
	p.setSpecial("seperator", separator...) //nolint:misspell // GGUF's spelling
	p.setSpecial("unknown", unknown...)
	p.setSpecial("padding", t.find("[PAD]")...)
	p.setSpecial("mask", t.find("[MASK]")...)
	// With these a pair becomes [CLS] query [SEP] document [SEP].
	p.set("tokenizer.ggml.add_bos_token", true)
	p.set("tokenizer.ggml.add_eos_token", true)
	p.set("tokenizer.ggml.add_sep_token", false)
	return nil
}
