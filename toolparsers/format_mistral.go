package toolparsers

import (
	"crypto/rand"
	"crypto/sha256"
)

// mistral is [TOOL_CALLS] before a JSON array of calls, or before each NAME[ARGS]ARGS, in some models with
// [CALL_ID]ID after the name. All three are read; the template decides which is written.
func mistral(p *probe) family {
	const marker = "[TOOL_CALLS]"
	named := marker + "{name}[ARGS]{arguments}"
	withID := marker + "{name}[CALL_ID]{id}[ARGS]{arguments}"
	objects := []string{callObject("", "name", "arguments", `,{ }"id":{ }"{id}"`), callObject("", "name", "arguments", "")}
	f := family{
		signed: p.mentions(marker) || p.mentions("[INST]") && p.HasToken(marker) && !p.knowsTools(),
		others: []Spelling{
			{Call: []string{loosely(marker + " {name} [ARGS] {arguments}"), loosely(marker + " {name} [CALL_ID] {id} [ARGS] {arguments}")}},
			{Call: []string{loosely(marker + " {name} {arguments}")}, Unmarked: true},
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
	f.acceptArray(marker+" [", "", objects[0])
	f.openers = append(f.openers,
		marked(marker+" NAME [ARGS]", readJSON),
		marked(marker+" NAME [CALL_ID] WORD [ARGS]", readJSON),
		unmarked(marker+" NAME & {", readJSON),
	)
	switch {
	case p.mentions("[CALL_ID]"):
		f.usual.Call = []string{withID, named}
	case p.mentions("[ARGS]") || !p.mentions(marker) && p.HasToken("[ARGS]"):
		f.usual.Call = []string{named}
	default:
		f.usual = Spelling{Open: marker + "{_}[{_}", Call: objects, Separator: ",{ }", Close: "{_}]"}
	}
	return f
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
