package anthropic

import (
	"cmp"
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

type request struct {
	chat.Request
	fields   map[string]string // this request's names of the chat package's fields
	deferral wire.Deferral
}

var lacking = []wire.Lacking{
	{Name: "thread", EmptyAsks: true, Instead: "this server stores nothing, so send the whole conversation"},
	{Name: "compaction", EmptyAsks: true, Instead: "have the client shorten its history"},
	{Name: "container", Instead: "this server runs no code"},
	{Name: "mcp_servers", Instead: "have the client connect to them, and declare their tools"},
}

// readRequest translates a body. Faults are the body's Err.
func readRequest(body wire.Object) *request {
	wire.Refuse(body, lacking...)
	for _, edit := range body.Get("context_management").Object().Get("edits").List() {
		// The others permit the server to leave old text out, and the reply says that none was.
		if kind := typeOf(edit); !strings.HasPrefix(kind.Keyword(), "clear_") {
			kind.Failf("is not supported; have the client shorten its history")
		}
	}
	output := body.Get("output_config").Object()
	r := &request{fields: map[string]string{"stop": "stop_sequences"}, Request: chat.Request{
		InPieces:      true,
		PrefillIfOpen: true,
		Variables:     wire.Variables(body.Get("chat_template_kwargs")),
		Thinking:      wire.Thinking(body),
		Generation:    wire.Generation(body, body.Get("max_tokens"), 0, body.Get("stop_sequences")),
	}}
	r.readEffort(output)
	r.readTools(body.Get("tools"))
	r.readConversation(body)
	r.readToolChoice(body.Get("tool_choice"))
	r.deferral.Apply(&r.Request)
	r.readFormat(output.Get("format").Or(body.Get("output_format")).Object())
	wire.Constraint(body, &r.AnswerFormat)
	return r
}

// readEffort reads a setting that says nothing of whether thinking is on.
func (r *request) readEffort(output wire.Object) {
	r.Thinking.Effort = cmp.Or(output.Get("effort").Keyword(), r.Thinking.Effort)
}

// typeOf returns the type of a setting, which may be given as only that.
func typeOf(setting wire.Value) wire.Value {
	if setting.IsString() {
		return setting
	}
	return setting.Object().Get("type")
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
