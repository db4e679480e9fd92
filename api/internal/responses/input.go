package responses

import (
	"cmp"
	"encoding/base64"
	"slices"
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

func (r *request) readInput(body wire.Object) {
	var history wire.Pieces
	history.System(readContent(body.Get("instructions"), "\n"))
	input := body.Get("input")
	if !body.Get("instructions").Present() || body.Get("messages").Present() {
		input.Required()
	}
	for _, item := range input.OneOrMany() {
		if item.IsString() {
			history.User(item.Text())
		} else {
			r.readItem(&history, item.Required().Object())
		}
	}
	r.Messages = history
	r.Images = body.Images()
	r.InPieces = true
}

func (r *request) readItem(history *wire.Pieces, item wire.Object) {
	kind := item.Get("type").Keyword()
	name := strings.TrimSuffix(kind, "_call")
	if b, isBuiltin := builtins[name]; isBuiltin {
		history.Assistant(chat.Message{Calls: []chat.Call{{ID: callID(item), Name: name, Arguments: b.arguments(item)}}})
		return
	}
	switch kind {
	case "", "message":
		readMessage(history, item)
	case "reasoning":
		if text := readReasoning(item); text != "" {
			history.Assistant(chat.Message{Reasoning: text})
		}
	case "function_call", "custom_tool_call":
		name := flatName(item.Get("namespace").Text(), item.Get("name").Required().Text())
		call := chat.Call{ID: item.Get("call_id").Text(), Name: name, Arguments: wire.Arguments(item.Get("arguments"))}
		if kind == "custom_tool_call" {
			call.Arguments = customArguments(item.Get("input").Text())
		}
		history.Assistant(chat.Message{Calls: []chat.Call{call}})
	case "function_call_output", "custom_tool_call_output":
		history.Result(item.Get("call_id").Text(), wire.ResultText(item.Get("output"), textOf))
	case "local_shell_call_output":
		history.Result(callID(item), wire.ResultText(item.Get("output"), textOf))
	case "apply_patch_call_output":
		history.Result(callID(item), paragraphs(item.Get("status").Text(), item.Get("output").Text()))
	case "shell_call_output":
		history.Result(callID(item), readShellOutput(item.Get("output")))
	case "tool_search_output":
		history.Result(callID(item), cmp.Or(r.loadTools(item.Get("tools")), "No tool was found."))
	case "mcp_call":
		call := chat.Call{ID: callID(item), Name: item.Get("name").Required().Text(), Arguments: wire.Arguments(item.Get("arguments"))}
		history.Assistant(chat.Message{Calls: []chat.Call{call}})
		history.Result(call.ID, wire.Arguments(item.Get("output").Or(item.Get("error"))))
	case "additional_tools":
		if slices.ContainsFunc(*history, func(m chat.Message) bool { return m.Role != "system" }) {
			history.System(r.loadTools(item.Get("tools")))
		} else {
			r.readTools(item.Get("tools"), scope{})
		}
	case "item_reference":
		refuseReference(item)
	default:
		// Only OpenAI's servers write the others, and what they found is in the message that follows.
		hosted := strings.HasSuffix(kind, "_call") || strings.HasSuffix(kind, "_output") || strings.HasPrefix(kind, "mcp_")
		if !hosted || strings.HasPrefix(kind, "computer") {
			item.Get("type").Failf("%.40q is not a type of item that this server can read", kind)
		}
	}
}

// callID falls back on the item's own id, which some kinds use for both.
func callID(item wire.Object) string { return item.Get("call_id").Or(item.Get("id")).Text() }

func refuseReference(item wire.Object) {
	item.Failf("refers to a stored item, but this server stores nothing; send the item itself, as clients do when store is false")
}

func readMessage(history *wire.Pieces, item wire.Object) {
	role := item.Get("role")
	content := item.Get("content")
	if !role.Present() && !content.Present() && item.Get("id").Present() {
		refuseReference(item)
	}
	switch role.Required().Keyword() {
	case "system", "developer":
		history.System(readContent(content, "\n"))
	case "user":
		history.User(readContent(content.Required(), "\n"))
	case "assistant":
		history.Assistant(chat.Message{Content: readContent(content, "")})
		if calls := item.Get("tool_calls"); len(calls.List()) > 0 {
			calls.Failf("belongs to chat completions; send each call as a function_call item")
		}
	default:
		role.Failf("must be system, developer, user or assistant, not %.40s", role.Raw())
	}
}

func readContent(content wire.Value, gap string) string {
	var texts []string
	for _, part := range wire.Parts(content) {
		text, readable := textOf(part)
		if !readable {
			text = part.StandIn()
		}
		texts = append(texts, text)
	}
	return content.Join(texts, gap)
}

func textOf(part wire.Part) (text string, readable bool) {
	switch part.Type {
	case "text", "reasoning_text", "summary_text":
		return part.Text(), true
	case "refusal":
		return part.Get("refusal").Text(), true
	default:
		return "", false
	}
}

// packedPrefix marks the encrypted_content that this server wrote. It is only encoded, and is there because
// some clients send back nothing else of a reasoning item.
const packedPrefix = "plain:"

func pack(reasoning string) string {
	return packedPrefix + base64.StdEncoding.EncodeToString([]byte(reasoning))
}

// readReasoning takes the fullest form that the item has.
func readReasoning(item wire.Object) string {
	if text := readContent(item.Get("content"), ""); text != "" {
		return text
	}
	if packed, ours := strings.CutPrefix(item.Get("encrypted_content").Text(), packedPrefix); ours {
		if text, err := base64.StdEncoding.DecodeString(packed); err == nil {
			return strings.ToValidUTF8(string(text), "\uFFFD")
		}
	}
	return readContent(item.Get("summary"), "\n\n")
}
