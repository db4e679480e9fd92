package responses

import (
	"encoding/json"
	"regexp"
	"strings"

	"verbatim/api/internal/wire"
)

// customParameters make a tool that takes free text a function of one string, which every model can call.
var customParameters = json.RawMessage(`{"type": "object", "properties": {"input": {"type": "string"}}, "required": ["input"], "additionalProperties": false}`)

func customArguments(input string) string { return `{"input": ` + string(wire.Encode(input)) + `}` }

var inputOpening = regexp.MustCompile(`^\s*\{\s*"input"\s*:\s*"`)

// inputReader undoes customArguments as the arguments arrive. The result does not depend on where they are cut.
type inputReader struct {
	held           string // the arguments until the string opens, and then an unfinished escape
	opened, closed bool
}

// feed returns the next whole characters of the input.
func (r *inputReader) feed(arguments string) (input string) {
	if r.closed {
		return ""
	}
	r.held += arguments
	if !r.opened {
		opening := inputOpening.FindString(r.held)
		if opening == "" {
			return ""
		}
		r.held = r.held[len(opening):]
		r.opened = true
	}
	end := 0
	for end < len(r.held) && r.held[end] != '"' {
		size := unitSize(r.held[end:])
		if end+size > len(r.held) {
			break
		}
		end += size
	}
	ready := r.held[:end]
	r.held = r.held[end:]
	r.closed = strings.HasPrefix(r.held, `"`)
	if json.Unmarshal([]byte(`"`+ready+`"`), &input) != nil {
		return ready
	}
	return input
}

// flush returns arguments that never took the expected form as they are, so that nothing is lost.
func (r *inputReader) flush() string {
	if r.opened {
		return ""
	}
	return r.held
}

// unitSize returns how many bytes of a JSON string must be decoded together: one, an escape, or the two escapes
// of a surrogate pair. It may be more than the text has yet.
func unitSize(text string) int {
	const escape = len(`\ud83d`)
	switch {
	case text[0] != '\\':
		return 1
	case !strings.HasPrefix(text, `\u`):
		return 2
	case len(text) < escape || !isHighSurrogate(text):
		return escape
	}
	next := text[escape:]
	if next == "" || next == `\` || strings.HasPrefix(next, `\u`) && (len(next) < escape || !isHighSurrogate(next)) {
		return 2 * escape
	}
	return escape
}

func isHighSurrogate(escape string) bool {
	digits := strings.ToLower(escape[2:4])
	return "d8" <= digits && digits <= "db"
}
