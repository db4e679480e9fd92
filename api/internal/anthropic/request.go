package anthropic

import (
	"cmp"
	"fmt"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

type request struct {
	chat.Request
	fields map[string]string // this request's names of the chat package's fields
}

// readRequest translates a body. Faults are the body's Err.
func readRequest(body wire.Object) *request {
	output := body.Get("output_config").Object()
	r := &request{fields: map[string]string{"stop": "stop_sequences"}, Request: chat.Request{
		Messages:      readConversation(body),
		InPieces:      true,
		PrefillIfOpen: true,
		Variables:     wire.Variables(body.Get("chat_template_kwargs")),
		Thinking:      wire.Thinking(body),
		Generation: chat.Generation{
			MaxTokens: wire.MaxTokens(body.Get("max_tokens"), 0),
			Stop:      wire.Strings(body.Get("stop_sequences")),
			Sampling:  wire.Sampling(body),
		},
	}}
	r.Thinking.Effort = cmp.Or(output.Get("effort").Keyword(), r.Thinking.Effort) // which says nothing of on or off
	for _, tool := range body.Get("tools").List() {
		r.readTool(tool.Required().Object())
	}
	r.readToolChoice(body.Get("tool_choice"))
	r.readFormat(output.Get("format").Or(body.Get("output_format")).Object())
	return r
}

// typeOf returns the type of a setting, which may be given as only that.
func typeOf(setting wire.Value) wire.Value {
	if setting.IsString() {
		return setting
	}
	return setting.Object().Get("type")
}

// readTool skips the tools that Anthropic defines, such as web_search_20250305: they come without a schema.
func (r *request) readTool(tool wire.Object) {
	switch kind := tool.Get("type").Keyword(); {
	case kind == "function":
		tool.Get("input_schema").Required() // an OpenAI tool, which must not be skipped in silence
	case kind != "" && kind != "custom" && !tool.Get("input_schema").Present():
		return
	}
	r.fields[fmt.Sprintf("tools[%d]", len(r.Tools))] = tool.Path()
	r.Tools = append(r.Tools, wire.NewTool(wire.ToolName(tool.Get("name")), tool.Get("description").Text(),
		wire.Parameters(tool.Get("input_schema").Or(tool.Get("parameters"))), tool.Get("strict").Bool()))
}

func (r *request) readToolChoice(v wire.Value) {
	var settings wire.Object
	if v.IsObject() {
		settings = v.Object()
		r.SingleCall = settings.Get("disable_parallel_tool_use").Bool()
	}
	switch kind := typeOf(v); {
	case kind.Keyword() == "" || kind.Keyword() == "auto":
	case kind.Keyword() == "none":
		r.ToolChoice = chat.ToolsNone
	case kind.Keyword() == "any":
		r.ToolChoice = chat.ToolsRequired
	case kind.Keyword() == "tool" && v.IsObject():
		r.ToolChoice = chat.ToolsRequired
		r.OnlyTool = wire.ToolName(settings.Get("name"))
	default:
		kind.Failf("must be auto, any, none, or tool with a name, not %.40s", kind.Raw())
	}
}

func (r *request) readFormat(format wire.Object) {
	if len(format.Fields) == 0 {
		return
	}
	if kind := format.Get("type"); kind.Present() && kind.Keyword() != "json_schema" {
		kind.Failf("must be json_schema, not %.40s", kind.Raw())
	}
	schema := format.Get("schema").Required().Object()
	r.Schema = schema.Raw()
	r.SchemaField = schema.Path()
	r.StrictSchema = true
}
