package responses

import (
	"encoding/json"
	"strings"

	"verbatim/api/internal/openai"
	"verbatim/internal/chat"
)

// itemKind holds what differs on the wire between the kinds of output item.
type itemKind struct {
	name, idPrefix string
	events         string // the prefix of the names of its delta and done events; empty if it is sent only whole
	part           string // the type of the content part that holds its text, if that is in one
}

var (
	messageItem    = &itemKind{"message", "msg_", "response.output_text", "output_text"}
	reasoningItem  = &itemKind{"reasoning", "rs_", "response.reasoning_text", "reasoning_text"}
	functionItem   = &itemKind{"function_call", "fc_", "response.function_call_arguments", ""}
	customItem     = &itemKind{"custom_tool_call", "ctc_", "response.custom_tool_call_input", ""}
	patchItem      = &itemKind{name: "apply_patch_call", idPrefix: "apc_"}
	shellItem      = &itemKind{name: "shell_call", idPrefix: "sh_"}
	localShellItem = &itemKind{name: "local_shell_call", idPrefix: "lsh_"}
	searchItem     = &itemKind{name: "tool_search_call", idPrefix: "tsc_"}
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

// itemObject is an item on the wire.
type itemObject struct {
	Type   string `json:"type"`
	ID     string `json:"id"`
	Status string `json:"status"`

	Role      string `json:"role,omitzero"`
	Content   []part `json:"content,omitzero"`
	Summary   []part `json:"summary,omitzero"`
	Encrypted string `json:"encrypted_content,omitzero"`

	CallID      string          `json:"call_id,omitzero"`
	Name        string          `json:"name,omitzero"`
	Namespace   string          `json:"namespace,omitzero"`
	Arguments   any             `json:"arguments,omitzero"`
	Input       *string         `json:"input,omitzero"`
	Execution   string          `json:"execution,omitzero"`
	Operation   *patchOperation `json:"operation,omitzero"`
	Action      any             `json:"action,omitzero"`
	Environment json.RawMessage `json:"environment,omitzero"`
}

type part struct {
	Type        string          `json:"type"`
	Text        string          `json:"text"`
	Annotations []struct{}      `json:"annotations,omitzero"`
	Logprobs    openai.Logprobs `json:"logprobs,omitzero"`
}

// event returns the fields that place an event in the item.
func (it *item) event() *event {
	e := &event{ItemID: it.id, OutputIndex: &it.index}
	if it.kind.part != "" {
		e.ContentIndex = new(0)
	}
	return e
}

func (it *item) partEvent() *event {
	e := it.event()
	e.Part = new(it.part())
	return e
}

func (it *item) part() part {
	p := part{Type: it.kind.part, Text: it.text.String()}
	if it.kind == messageItem {
		p.Annotations, p.Logprobs = []struct{}{}, openai.TokenLogprobs(it.logprobs)
	}
	return p
}

// object returns the item so far.
func (it *item) object() *itemObject {
	o := &itemObject{Type: it.kind.name, ID: it.id, Status: it.status, CallID: it.callID}
	switch text := it.text.String(); it.kind {
	case messageItem:
		o.Role, o.Content = "assistant", []part{it.part()}
	case reasoningItem:
		o.Summary, o.Content, o.Encrypted = []part{}, []part{it.part()}, it.packed
	case functionItem:
		o.Name, o.Namespace, o.Arguments = it.tool.name, it.tool.namespace, text
	case customItem:
		o.Name, o.Namespace, o.Input = it.tool.name, it.tool.namespace, &text
	default:
		o.fill(it.kind, text)
	}
	return o
}
