package models

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"

	"verbatim/internal/gguf"
)

const (
	tokensKey     = "tokenizer.ggml.tokens"
	tokenTypesKey = "tokenizer.ggml.token_type"
	tokenizerKey  = "tokenizer.ggml.model"
)

// defaultSpecials are the ids that the engine assumes, by tokenizer, where the file gives none.
var defaultSpecials = map[string]map[string]int64{
	"llama":  {"bos": 1, "eos": 2},
	"plamo2": {"bos": 1, "eos": 2},
	"gpt2":   {"bos": 11, "eos": 11},
	"t5":     {"eos": 1, "unknown": 2},
	"bert":   {"bos": 101, "unknown": 100, "seperator": 102}, //nolint:misspell // GGUF's spelling
}

func controlTokens(meta gguf.Metadata) []int32 {
	var ids []int32
	for id, kind := range meta[tokenTypesKey].EachInt {
		if kind == gguf.TokenControl || kind == gguf.TokenUnknown {
			ids = append(ids, int32(id))
		}
	}
	return ids
}

// checkVocabulary refuses a vocabulary on which the engine would abort or read out of bounds.
func checkVocabulary(meta gguf.Metadata) error {
	tokens := meta[tokensKey]
	model := meta.Text(tokenizerKey)
	if !tokens.IsArray || tokens.Type != gguf.String || tokens.Len == 0 || model == "none" || model == "no_vocab" {
		return errors.New("it has no vocabulary")
	}
	if merges, ok := meta["tokenizer.ggml.merges"]; ok && (!merges.IsArray || merges.Type != gguf.String) {
		return errors.New("tokenizer.ggml.merges is not an array of strings")
	}
	if model == "bert" && slices.Contains(meta[tokenTypesKey].Ints(), gguf.TokenByte) {
		return errors.New("its WordPiece vocabulary has byte tokens")
	}
	return cmp.Or(
		checkPerToken(meta, tokenTypesKey, gguf.Int32, gguf.Uint32),
		checkPerToken(meta, "tokenizer.ggml.scores", gguf.Float32, gguf.Int32),
		checkSpecials(meta),
		checkDistinct(tokens),
	)
}

func checkPerToken(meta gguf.Metadata, key string, types ...gguf.ValueType) error {
	value, ok := meta[key]
	switch size := meta[tokensKey].Len; {
	case !ok:
		return nil
	case !value.IsArray || !slices.Contains(types, value.Type):
		return fmt.Errorf("%s is not an array of 32-bit numbers", key)
	case value.Len != size:
		return fmt.Errorf("%s has %d entries for %d tokens", key, value.Len, size)
	}
	return nil
}

// checkSpecials checks the ids that the engine adds to prompts or stops at. Real files have stray
// values for the others, such as padding, and the engine ignores those.
func checkSpecials(meta gguf.Metadata) error {
	model := meta.Text(tokenizerKey)
	size := int64(meta[tokensKey].Len)
	defaults, known := defaultSpecials[model]
	for _, name := range []string{"bos", "eos", "unknown", "seperator"} { //nolint:misspell // GGUF's spelling
		key := "tokenizer.ggml." + name + "_token_id"
		id, set := meta.Int(key)
		if !set || id == math.MaxUint32 { // -1, for none
			id, set = defaults[name]
		}
		if set && (id < 0 || id >= size) {
			return fmt.Errorf("%s is %d, outside the vocabulary of %d tokens", key, id, size)
		}
		added, _ := meta.Int("tokenizer.ggml.add_" + name + "_token")
		if !set && added != 0 && known && model != "bert" { // BERT ends a text with its separator
			return fmt.Errorf("it adds a token to every prompt, but lacks %s", key)
		}
	}
	return nil
}

// checkDistinct keeps a hash table of ids. A map of the tokens would take ten times the memory.
func checkDistinct(tokens gguf.Value) error {
	seed := maphash.MakeSeed()
	table := make([]int32, tokens.Len+tokens.Len/2+1) // ids plus one
	for id := range tokens.Len {
		token := tokens.Bytes(id)
		if len(token) == 0 { // the engine gives each of these a name of its own
			continue
		}
		at := maphash.Bytes(seed, token) % uint64(len(table))
		for ; table[at] != 0; at = (at + 1) % uint64(len(table)) {
			if bytes.Equal(tokens.Bytes(int(table[at]-1)), token) {
				return fmt.Errorf("token %d, %.80q, appears twice in the vocabulary", id, token)
			}
		}
		table[at] = int32(id + 1)
	}
	return nil
}
