package prompt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"verbatim/tokenizer/vocab"
	"verbatim/toolparsers"
)

// codeDigits is the width of a disguised character's number.
const codeDigits = 7

// disguise hides the control tokens that a client spelled while the template renders, so that all control
// tokens in the rendering are the template's. The first character of each becomes a secret number and its
// code point: digits pass unchanged through tojson, trim, upper and the like.
type disguise struct {
	vocabulary *vocab.Vocabulary
	secret     string
	markup     string // characters to hide wherever they stand; see unforged
}

func newDisguise(vocabulary *vocab.Vocabulary) disguise {
	return disguise{vocabulary: vocabulary, secret: strconv.FormatInt(randomDigits(), 10)}
}

func (d disguise) hide(text string) string {
	var hidden strings.Builder
	done := 0
	for at := range d.places(text) {
		first, size := utf8.DecodeRuneInString(text[at:])
		fmt.Fprintf(&hidden, "%s%s%0*d", text[done:at], d.secret, codeDigits, first)
		done = at + size
	}
	if done == 0 {
		return text
	}
	return hidden.String() + text[done:]
}

// places yields the offsets of the characters to hide.
func (d disguise) places(text string) iter.Seq[int] {
	if d.markup == "" {
		return d.vocabulary.Controls(text)
	}
	return func(yield func(int) bool) {
		for at, r := range text {
			hides := strings.ContainsRune(d.markup, r) || d.vocabulary.ControlAt(text[at:]) != vocab.None || at == 0 && d.namesTag(text)
			if hides && !yield(at) {
				return
			}
		}
	}
}

// namesTag tells whether a text is a control token once a template has made a tag of it, as some do of keys.
func (d disguise) namesTag(text string) bool {
	const longest = 64
	keywords := []string{"type", "function", "name", "description", "parameters", "think"}
	return len(text) <= longest && d.vocabulary.ControlAt("<"+text+">") != vocab.None && !slices.Contains(keywords, text)
}

func (d disguise) reveal(text string) string {
	before, rest, found := strings.Cut(text, d.secret)
	if !found {
		return text
	}
	var revealed strings.Builder
	for ; found; before, rest, found = strings.Cut(rest, d.secret) {
		revealed.WriteString(before)
		digits := rest[:min(len(rest), codeDigits)]
		if code, err := strconv.ParseInt(digits, 10, 32); err == nil {
			revealed.WriteRune(rune(code))
			rest = rest[len(digits):]
		}
	}
	return revealed.String() + before
}

var stringLiteral = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// hideJSON also hides control tokens that are spelled with escapes. The rest stays as it was written.
func (d disguise) hideJSON(raw []byte) []byte {
	if d.markup != "" && json.Valid(raw) { // whose own brackets must stay
		return stringLiteral.ReplaceAllFunc(raw, d.hideLiteral)
	}
	if bytes.IndexByte(raw, '\\') >= 0 {
		raw = stringLiteral.ReplaceAllFunc(raw, d.hideLiteral)
	}
	return []byte(d.hide(string(raw)))
}

func (d disguise) hideLiteral(literal []byte) []byte {
	text := string(literal[1 : len(literal)-1])
	if bytes.IndexByte(literal, '\\') >= 0 && json.Unmarshal(literal, &text) != nil {
		return literal
	}
	hidden := d.hide(text)
	if hidden == text {
		return literal
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(hidden) // a string always encodes
	return bytes.TrimSpace(out.Bytes())
}

func (d disguise) conversation(original toolparsers.Conversation) toolparsers.Conversation {
	var hidden toolparsers.Conversation
	for _, message := range original.Messages {
		hidden.Messages = append(hidden.Messages, d.message(message))
	}
	for _, tool := range original.Tools {
		tool.Name = d.hide(tool.Name)
		tool.Description = d.hide(tool.Description)
		tool.Parameters = d.hideJSON(tool.Parameters)
		tool.Definition = d.hideJSON(tool.Definition)
		hidden.Tools = append(hidden.Tools, tool)
	}
	return hidden
}

func (d disguise) message(original toolparsers.Message) toolparsers.Message {
	hidden := toolparsers.Message{
		Role:      original.Role,
		Content:   d.hide(original.Content),
		Reasoning: d.hide(original.Reasoning),
		CallID:    d.hide(original.CallID),
		Name:      d.hide(original.Name),
		Fields:    d.fields(original.Fields),
	}
	for _, call := range original.Calls {
		arguments := string(d.hideJSON([]byte(call.Arguments)))
		hidden.Calls = append(hidden.Calls, toolparsers.Call{ID: d.hide(call.ID), Name: d.hide(call.Name), Arguments: arguments})
	}
	return hidden
}

func (d disguise) fields(original map[string]json.RawMessage) map[string]json.RawMessage {
	if original == nil {
		return nil
	}
	hidden := make(map[string]json.RawMessage, len(original))
	for name, raw := range original {
		hidden[name] = d.hideJSON(raw)
	}
	return hidden
}
