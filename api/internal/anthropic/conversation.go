package anthropic

import (
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

const (
	// billingHeader begins a line of Claude Code's that differs per conversation, and so would defeat the cache.
	billingHeader = "x-anthropic-billing-header:"
	// reminderTag begins the system text that Claude Code puts beside the results of tools.
	reminderTag = "<system-reminder>"
)

func (r *request) readConversation(body wire.Object) {
	var history wire.Pieces
	history.System(r.readSystem(body.Get("system")))
	messages := body.Get("messages").Required().List()
	if len(messages) == 0 {
		body.Get("messages").Failf("at least one message is required")
	}
	lastQuestion := 0
	for i, item := range messages {
		if item.Object().Get("role").Keyword() == "user" {
			lastQuestion = i
		}
	}
	for i, item := range messages {
		message := item.Required().Object()
		switch role, content := message.Get("role").Required(), message.Get("content"); role.Keyword() {
		case "system", "developer":
			r.readEffort(message.Get("output_config").Object())
			text := r.readSystem(content)
			if i > lastQuestion || message.Get("clear_at").Keyword() != "next_user_message" {
				history.System(text)
			}
		case "user":
			r.readUser(&history, content.Required())
		case "assistant":
			r.readAssistant(&history, content)
		default:
			role.Failf("must be user, assistant or system, not %.40s", role.Raw())
		}
	}
	r.Messages = history
	r.Images = body.Images()
}

func (r *request) readSystem(content wire.Value) string {
	var texts []string
	for _, block := range wire.Parts(content) {
		text := r.readText(block)
		if strings.HasPrefix(text, billingHeader) {
			_, text, _ = strings.Cut(text, "\n") // a proxy may have joined the blocks
			text = strings.TrimLeft(text, "\r\n")
		}
		if text != "" {
			texts = append(texts, text)
		}
	}
	return strings.Join(texts, "\n")
}

// readUser puts results first, where templates want them. Reminders beside results join the last result: as a
// turn of the user's, they would make templates drop the reasoning before them, and the cache with it.
func (r *request) readUser(history *wire.Pieces, content wire.Value) {
	var texts []string
	hasResults, onlyReminders := false, true
	for _, block := range wire.Parts(content) {
		if block.Type == "tool_result" {
			history.Result(block.Get("tool_use_id").Text(), r.readResult(block))
			hasResults = true
			continue
		}
		text := r.readText(block)
		trimmed := strings.TrimSpace(text)
		texts = append(texts, text)
		onlyReminders = onlyReminders && (trimmed == "" || strings.HasPrefix(trimmed, reminderTag))
	}
	if text := content.Join(texts, "\n"); hasResults && onlyReminders {
		history.System(text)
	} else {
		history.User(text)
	}
}

// readResult says in words that a tool failed, since templates have no field for it.
func (r *request) readResult(block wire.Part) string {
	text := wire.ResultText(block.Get("content"), r.textOf)
	if block.Get("is_error").Bool() {
		return "Error: " + strings.TrimPrefix(text, "Error: ")
	}
	return text
}

func (r *request) readAssistant(history *wire.Pieces, content wire.Value) {
	history.Assistant(chat.Message{}) // an empty reply is a turn too
	for _, block := range wire.Parts(content) {
		switch kind := block.Type; {
		case kind == "thinking":
			history.Assistant(chat.Message{Reasoning: block.Get("thinking").Text()})
		case kind == "tool_use":
			call := chat.Call{ID: block.Get("id").Text(), Name: block.Get("name").Required().Text(), Arguments: wire.Arguments(block.Get("input"))}
			history.Assistant(chat.Message{Calls: []chat.Call{call}})
		case kind == "redacted_thinking" || kind == "fallback" || kind == "mcp_tool_listing" ||
			strings.HasSuffix(kind, "_tool_use") || strings.HasSuffix(kind, "_tool_result"):
			// Only Anthropic's servers write these, and can read them.
		default:
			history.Assistant(chat.Message{Content: r.readText(block)})
		}
	}
}

func (r *request) readText(block wire.Part) string {
	text, readable := r.textOf(block)
	if !readable {
		return block.StandIn()
	}
	return text
}

// textOf returns the text of a block, if it is one that the model can read whole.
func (r *request) textOf(block wire.Part) (text string, readable bool) {
	switch block.Type {
	case "text":
		return block.Text(), true
	case "tool_reference":
		return r.load(block.Get("tool_name").Text()), true
	case "tool_addition", "tool_removal":
		return r.changeTools(block), true
	case "compaction":
		return block.Get("content").Required().Text(), true
	case "search_result":
		return titled(block, block.Get("content"))
	case "document":
		source := block.Get("source").Required().Object()
		if kind := source.Get("type").Keyword(); kind == "text" || kind == "content" {
			return titled(block, source.Get("data").Or(source.Get("content")))
		}
	}
	return "", false
}

func titled(block wire.Part, content wire.Value) (text string, readable bool) {
	var lines []string
	for _, heading := range []wire.Value{block.Get("title"), block.Get("source"), block.Get("context")} {
		if heading.IsString() {
			lines = append(lines, heading.Text())
		}
	}
	for _, part := range wire.Parts(content) {
		line, readable := part.Picture()
		if part.Type == "text" {
			line = part.Text()
		} else if !readable {
			return "", false
		}
		lines = append(lines, line)
	}
	return content.Join(lines, "\n"), true
}
