package toolparsers

import (
	"crypto/rand"
	"crypto/sha256"
)

// mistral is [TOOL_CALLS] before a JSON array of calls, or before each NAME[ARGS]ARGS, in some models with
// [CALL_ID]ID after the name. All three are read; the template decides which is written.
func mistral(p *probe) family {
	const marker = "[TOOL_CALLS]"
	syntax := Syntax{Triggers: []string{marker}}
	switch {
	case p.mentions("[CALL_ID]"):
		syntax.Call = []string{marker + "{name}[CALL_ID]{id}[ARGS]{arguments}", marker + "{name}[ARGS]{arguments}"}
	case p.mentions("[ARGS]") || !p.mentions(marker) && p.HasToken("[ARGS]"):
		syntax.Call = []string{marker + "{name}[ARGS]{arguments}"}
	default:
		syntax.Open, syntax.Separator, syntax.Close = marker+"{_}[{_}", ",{ }", "{_}]"
		syntax.Call = []string{callObject("", "name", "arguments", `,{ }"id":{ }"{id}"`), callObject("", "name", "arguments", "")}
	}
	return family{
		signed: p.mentions(marker) || p.mentions("[INST]") && p.HasToken(marker) && !p.knowsTools(),
		syntax: syntax,
		openers: []opener{
			marked(marker+" [ {", readEnvelope),
			marked(marker+" NAME [ARGS]", readJSON),
			marked(marker+" NAME [CALL_ID] WORD [ARGS]", readJSON),
			unmarked(marker+" NAME & {", readJSON),
		},
		next:   []opener{marked(", {", readEnvelope)},
		closer: words("?, ?]"),
		identify: func(s *scanner, name, id string) (string, string) {
			for !isMistralID(id) || s.ids[id] {
				id = mistralID(rand.Text())
			}
			return name, id
		},
		rewrite: withMistralIDs,
	}
}

const mistralIDLength = 9

func isMistralID(id string) bool {
	return len(id) == mistralIDLength && window{in: id}.span(len(id), isAlphanumeric) == len(id)
}

// mistralID maps any id to nine letters or digits, the same in every request.
func mistralID(id string) string {
	if isMistralID(id) {
		return id
	}
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	sum := sha256.Sum256([]byte(id))
	for i, b := range sum {
		sum[i] = alphabet[int(b)%len(alphabet)]
	}
	return string(sum[:mistralIDLength])
}

func withMistralIDs(messages []Message) []Message {
	for i, m := range messages {
		for n, call := range m.Calls {
			m.Calls[n].ID = mistralID(call.ID)
		}
		if m.Role == "tool" {
			messages[i].CallID = mistralID(m.CallID)
		}
	}
	return messages
}
