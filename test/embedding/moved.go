package main

import (
	"encoding/json"
	"iter"

	"verbatim/runtime/llama"
	"verbatim/tokenizer"
	"verbatim/toolparsers"
)

// These declarations compile only while the types in build/apidiff-allowed.txt keep what was released.

var (
	text string
	flag bool
	raw  json.RawMessage

	_ = toolparsers.Conversation{
		Tools: []toolparsers.Tool{{Name: text, Description: text, Parameters: raw, Strict: flag, Definition: raw}},
		Messages: []toolparsers.Message{{
			Role: text, Content: text, Reasoning: text, CallID: text, Name: text, Fields: map[string]json.RawMessage{},
			Calls: []toolparsers.Call{{ID: text, Name: text, Arguments: text}},
		}},
	}
	_ map[toolparsers.Call]bool
)

type releasedVocabulary interface {
	tokenizer.Vocabulary
	Has(int32) bool
	HasSpecial(string) bool
	Controls(string) iter.Seq[int]
	EncodeMarkup(string, func(string) string) ([]int32, error)
	EncodeContinuation(string) ([]int32, error)
	Exceeds(int, ...string) (int, bool)
	Spell([]int32) []string
	WithBOS([]int32) []int32
	Enclose([]int32) []int32
}

var _ = func(model *llama.Model) (releasedVocabulary, []int32, []bool) {
	v := model.Vocabulary()
	return v, []int32{v.BOS, v.EOS, v.Separator, v.FillPrefix, v.FillSuffix, v.FillGap}, []bool{v.AddBOS, v.AddEOS, v.AddSeparator}
}
