package responses

import (
	"strings"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/internal/chat"
)

// itemKind holds what differs on the wire between the kinds of output item.
type itemKind struct {
	name, idPrefix string
	events         string // the prefix of the names of its delta and done events
	field          string // that holds its text
	part           string // the type of the content part that holds that field, if it is in one
}

var (
	messageItem   = &itemKind{"message", "msg_", "response.output_text", "text", "output_text"}
	reasoningItem = &itemKind{"reasoning", "rs_", "response.reasoning_text", "text", "reasoning_text"}
	functionItem  = &itemKind{"function_call", "fc_", "response.function_call_arguments", "arguments", ""}
	customItem    = &itemKind{"custom_tool_call", "ctc_", "response.custom_tool_call_input", "input", ""}
)

// item is one item of a response's output.
type item struct {
	kind       *itemKind
	id, status string
	index      int
	text       strings.Builder
	logprobs   []chat.Logprob // of a message
	packed     string         // of reasoning

	callID string
	tool   declaration
	input  inputReader // of a custom call
}

// event returns the fields that place an event in the item.
func (it *item) event(key string, value any) gin.H {
	event := gin.H{"item_id": it.id, "output_index": it.index, key: value}
	if it.kind.part != "" {
		event["content_index"] = 0
	}
	return event
}

func (it *item) part() gin.H {
	part := gin.H{"type": it.kind.part, "text": it.text.String()}
	if it.kind == messageItem {
		part["annotations"], part["logprobs"] = []any{}, openai.TokenLogprobs(it.logprobs)
	}
	return part
}

// object returns the item so far.
func (it *item) object() gin.H {
	object := gin.H{"type": it.kind.name, "id": it.id, "status": it.status}
	switch it.kind {
	case messageItem:
		object["role"], object["content"] = "assistant", []gin.H{it.part()}
	case reasoningItem:
		object["summary"], object["content"] = []any{}, []gin.H{it.part()}
		if it.packed != "" {
			object["encrypted_content"] = it.packed
		}
	default:
		object["call_id"] = it.callID
		object["name"] = it.tool.name
		object[it.kind.field] = it.text.String()
		if it.tool.namespace != "" {
			object["namespace"] = it.tool.namespace
		}
	}
	return object
}
