package prompt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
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
}

func newDisguise(vocabulary *vocab.Vocabulary) disguise {
	return disguise{vocabulary: vocabulary, secret: strconv.FormatInt(randomDigits(), 10)}
}

func (d disguise) hide(text string) string {
	var hidden strings.Builder
	done := 0
	for at := range d.vocabulary.Controls(text) {
		first, size := utf8.DecodeRuneInString(text[at:])
		fmt.Fprintf(&hidden, "%s%s%0*d", text[done:at], d.secret, codeDigits, first)
		done = at + size
	}
	if done == 0 {
		return text
	}
	return hidden.String() + text[done:]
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
	if bytes.IndexByte(raw, '\\') >= 0 {
		raw = stringLiteral.ReplaceAllFunc(raw, d.hideEscaped)
	}
	return []byte(d.hide(string(raw)))
}

func (d disguise) hideEscaped(literal []byte) []byte {
	var text string
	if bytes.IndexByte(literal, '\\') < 0 || json.Unmarshal(literal, &text) != nil {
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
