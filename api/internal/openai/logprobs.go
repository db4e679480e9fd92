package openai

import (
	"strings"
	"unicode/utf8"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

type choiceLogprobs struct {
	Content Logprobs `json:"content"`
	Refusal *string  `json:"refusal"`
}

// Logprobs are OpenAI's entries for tokens, each with its raw bytes and its alternatives.
type Logprobs = wire.Lazy[scoredToken]

type scoredToken struct {
	token
	Alternatives []token `json:"top_logprobs"`
}

type token struct {
	Token   string  `json:"token"`
	Logprob float32 `json:"logprob"`
	Bytes   []int   `json:"bytes"`
}

// TokenLogprobs returns the entries of some tokens.
func TokenLogprobs(logprobs []chat.Logprob) Logprobs {
	return wire.Each(logprobs, func(_ int, logprob chat.Logprob) scoredToken {
		scored := scoredToken{tokenOf(logprob.Bytes, logprob.Logprob), make([]token, len(logprob.Alternatives))}
		for i, alternative := range logprob.Alternatives {
			scored.Alternatives[i] = tokenOf(alternative.Bytes, alternative.Logprob)
		}
		return scored
	})
}

func tokenOf(raw string, logprob float32) token {
	return token{Token: tokenName(raw), Logprob: logprob, Bytes: wire.ByteValues(raw)}
}

// columns are logprobs in the form of completions: parallel arrays.
type columns struct {
	Tokens    wire.Lazy[string]             `json:"tokens"`
	Scores    wire.Lazy[*float32]           `json:"token_logprobs"`
	Likeliest wire.Lazy[map[string]float32] `json:"top_logprobs"`
	Offsets   []int                         `json:"text_offset"`
}

// columnsOf also advances the offset past the tokens.
func columnsOf(logprobs []chat.Logprob, offset *int) *columns {
	c := &columns{
		Tokens: wire.Each(logprobs, func(_ int, logprob chat.Logprob) string { return tokenName(logprob.Bytes) }),
		Scores: wire.Each(logprobs, func(_ int, logprob chat.Logprob) *float32 {
			if logprob.Unscored {
				return nil
			}
			return &logprob.Logprob
		}),
		Likeliest: wire.Each(logprobs, likeliest),
		Offsets:   make([]int, len(logprobs)),
	}
	for i, logprob := range logprobs {
		c.Offsets[i] = *offset
		for _, b := range []byte(logprob.Bytes) {
			if utf8.RuneStart(b) {
				*offset++
			}
		}
	}
	return c
}

func likeliest(_ int, logprob chat.Logprob) map[string]float32 {
	if logprob.Unscored {
		return nil
	}
	scores := map[string]float32{tokenName(logprob.Bytes): logprob.Logprob}
	for _, other := range logprob.Alternatives {
		name := tokenName(other.Bytes)
		if known, taken := scores[name]; !taken || known < other.Logprob { // two tokens may have one spelling
			scores[name] = other.Logprob
		}
	}
	return scores
}

// tokenName spells the bytes of a token that are not whole characters as \xNN, as OpenAI does.
func tokenName(raw string) string {
	const hex = "0123456789abcdef"
	if utf8.ValidString(raw) {
		return raw
	}
	var name strings.Builder
	for raw != "" {
		r, size := utf8.DecodeRuneInString(raw)
		if r == utf8.RuneError && size == 1 {
			name.Write([]byte{'\\', 'x', hex[raw[0]>>4], hex[raw[0]&15]})
		} else {
			name.WriteRune(r)
		}
		raw = raw[size:]
	}
	return name.String()
}
