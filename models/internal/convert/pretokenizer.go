package convert

import (
	"slices"
	"strings"
)

// step is a normalizer, pre-tokenizer or post-processor of the tokenizers library.
type step struct {
	Type                                   string
	Normalizers, Pretokenizers, Processors []step

	Pattern      struct{ Regex string }
	Behavior     string
	Invert       bool
	EachDigit    bool  `json:"individual_digits"`
	PrefixSpace  bool  `json:"add_prefix_space"`
	UseRegex     *bool `json:"use_regex"`
	Lowercase    bool
	StripAccents *bool `json:"strip_accents"`
	SplitChinese *bool `json:"handle_chinese_chars"`
	Single       []struct{ SpecialToken *struct{ ID string } }
}

func orTrue(flag *bool) bool { return flag == nil || *flag }

// flatten returns the steps of a sequence, a single step, or none.
func (s step) flatten() []step {
	if s.Type != "" && s.Type != "Sequence" {
		return []step{s}
	}
	var steps []step
	for _, inner := range slices.Concat(s.Normalizers, s.Pretokenizers, s.Processors) {
		steps = append(steps, inner.flatten()...)
	}
	return steps
}

// signature spells out all that affects how a pre-tokenizer splits.
func (s step) signature() string {
	switch {
	case s.Type == "ByteLevel" && !s.PrefixSpace && orTrue(s.UseRegex):
		return "words, bytes"
	case s.Type == "ByteLevel" && !s.PrefixSpace:
		return "bytes"
	case s.Type == "Digits" && s.EachDigit:
		return "digits"
	// Keeping only the matches is the same, since each pattern that the engine knows matches every character.
	case s.Type == "Split" && (s.Behavior == "Isolated" && !s.Invert || s.Behavior == "Removed" && s.Invert):
		return s.Pattern.Regex
	default:
		return "other " + s.Type
	}
}

// splitPattern is the pattern that Llama 3 and Qwen share, but for how they group digits.
func splitPattern(digits string) string {
	return `(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|` + digits + `| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+`
}

// preTokenizers gives the engine's name for each way of splitting text that it has built in.
var preTokenizers = map[string]string{
	"words, bytes":                                      "gpt-2",
	"digits, words, bytes":                              "smollm",
	splitPattern(`\p{N}`) + ", bytes":                   "qwen2",
	splitPattern(`\p{N}{1,3}`) + ", bytes":              "smaug-bpe",
	splitPattern(`\p{N}{1,3}`) + ", bytes, whole words": "llama-bpe",
}

func (t *tokenizerFile) preTokenizer() (string, error) {
	if m := t.Model; m.Type != "BPE" || m.ByteFallback || m.Continuation != "" || m.WordEnd != "" {
		return "", unsupported("a tokenizer other than byte-level BPE, such as SentencePiece")
	}
	for _, normalizer := range t.Normalizer.flatten() {
		if normalizer.Type != "NFC" { // which the engine skips, and most text already is
			return "", unsupported("a tokenizer with the normalizer %q", normalizer.Type)
		}
	}
	for _, added := range t.Added {
		if added.LStrip || added.RStrip {
			return "", unsupported("a tokenizer that strips the spaces around %q", added.Content)
		}
	}
	var signatures []string
	for _, s := range t.PreTokenizer.flatten() {
		signatures = append(signatures, s.signature())
	}
	if t.Model.IgnoreMerges {
		signatures = append(signatures, "whole words")
	}
	signature := strings.Join(signatures, ", ")
	if name, ok := preTokenizers[signature]; ok {
		return name, nil
	}
	return "", unsupported("the pre-tokenizer %.60q", signature)
}

// affixes returns the ids that the tokenizer puts before and after every text.
func (t *tokenizerFile) affixes() (before, after []int, err error) {
	for _, s := range t.PostProcessor.flatten() {
		if s.Type != "TemplateProcessing" && s.Type != "ByteLevel" {
			return nil, nil, unsupported("a tokenizer with the post-processor %q", s.Type)
		}
		side := &before
		for _, piece := range s.Single {
			if piece.SpecialToken == nil {
				side = &after
			} else {
				*side = append(*side, t.find(piece.SpecialToken.ID)...)
			}
		}
	}
	if len(before) > 1 || len(after) > 1 {
		return nil, nil, unsupported("a tokenizer that adds several tokens to one end of a text")
	}
	return before, after, nil
}
