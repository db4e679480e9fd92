package openai

import (
	"slices"
	"strings"

	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

// ReadChat translates the body of a chat completion. Faults are the body's Err.
func ReadChat(body wire.Object) *chat.Request {
	request := &chat.Request{
		Images:     body.Images(),
		Prefill:    body.Get("continue_final_message").Bool(),
		SingleCall: !body.Get("parallel_tool_calls").BoolOr(true),
		Variables:  wire.Variables(body.Get("chat_template_kwargs")),
		Thinking:   wire.Thinking(body),
		Generation: readGeneration(body, 1),
	}
	wire.Refuse(body, lackingInChat...)
	messages := body.Get("messages").Required().AtMost(chat.MaxMessages + 1) // one may be a prefill
	for i, message := range messages {
		request.Messages = append(request.Messages, readMessage(message.Required().Object(), i == len(messages)-1))
	}
	for _, tool := range body.Get("tools").AtMost(chat.MaxTools) {
		request.Tools = append(request.Tools, readTool(tool.Required().Object()))
	}
	if v := body.Get("add_generation_prompt"); v.Bool() && request.Prefill {
		v.Failf("cannot be true with continue_final_message")
	} else if v.Present() && !request.Prefill {
		request.Variables[v.Key()] = wire.Encode(v.Bool())
	}
	request.Alternatives = wire.OrZero(body.Get("top_logprobs").Int(0, chat.MaxAlternatives))
	request.Logprobs = body.Get("logprobs").Bool() || request.Alternatives > 0 && !body.Get("logprobs").Present()
	readToolChoice(request, body.Get("tool_choice"))
	ReadFormat(&request.AnswerFormat, body.Get("response_format").Object())
	wire.Constraint(body, &request.AnswerFormat)
	return request
}

var lackingInChat = []wire.Lacking{
	{Name: "functions", Instead: "send tools instead"},
	{Name: "function_call", Idle: []string{"none", "auto"}, Instead: "send tools and tool_choice instead"},
	{Name: "modalities", Idle: []string{`["text"]`}, Instead: "the model writes only text"},
	{Name: "audio", Instead: "the model writes only text"},
	{Name: "web_search_options", EmptyAsks: true, Instead: "offer a tool that the client runs"},
	{Name: "moderation"},
	{Name: "echo"},
}

// readGeneration reads the fields that chat completions and completions share.
func readGeneration(body wire.Object, fewestTokens int) chat.Generation {
	generation := wire.Generation(body, body.Get("max_completion_tokens"), fewestTokens, body.Get("stop"))
	generation.Choices = wire.OrZero(body.Get("n").Or(body.Get("n_cmpl")).Int(1, chat.MaxChoices))
	return generation
}

var roles = map[string]string{
	"system": "system", "developer": "system", "user": "user", "assistant": "assistant", "tool": "tool", "function": "tool",
}

// readMessage refuses what the model cannot read in the question itself, whose answer would be made up, and which the
// client can take back.
func readMessage(object wire.Object, isLast bool) chat.Message {
	role := object.Get("role").Required()
	message := chat.Message{
		Role:   roles[role.Keyword()],
		CallID: object.Get("tool_call_id").Text(),
		Name:   object.Get("name").Text(),
	}
	if message.Role == "" {
		role.Failf("must be system, developer, user, assistant or tool, not %.40s", role.Raw())
	}
	message.Content, message.Reasoning = readContent(object.Get("content").Or(object.Get("refusal")), isLast && message.Role != "tool")
	if message.Role != "assistant" {
		return message
	}
	if reasoning := object.Get("reasoning_content").Or(object.Get("reasoning")); reasoning.IsString() {
		message.Reasoning = reasoning.Text()
	}
	message.Calls = ReadCalls(object.Get("tool_calls"))
	if legacy := object.Get("function_call"); legacy.Present() {
		message.Calls = append(message.Calls, readCall("", legacy.Object()))
	}
	return message
}

// readContent joins the parts of a message by line breaks, as llama-server and vLLM do.
func readContent(content wire.Value, isQuestion bool) (text, reasoning string) {
	var texts, thoughts []string
	for _, part := range wire.Parts(content) {
		switch part.Type {
		case "text":
			texts = append(texts, part.Text())
		case "refusal":
			texts = append(texts, part.Get("refusal").Text())
		case "thinking", "reasoning":
			thought, _ := readContent(part.Get("thinking").Or(part.Get("text")), isQuestion)
			thoughts = append(thoughts, thought)
		default:
			text, seen := part.Picture()
			if !seen && isQuestion {
				part.Refuse()
			} else if !seen {
				text = part.StandIn()
			}
			texts = append(texts, text)
		}
	}
	return content.Join(texts, "\n"), strings.Join(thoughts, "\n")
}

// ReadCalls reads the tool_calls of an earlier message.
func ReadCalls(v wire.Value) (calls []chat.Call) {
	for _, item := range v.List() {
		call := item.Required().Object()
		calls = append(calls, readCall(call.Get("id").Text(), call.Get("function").Required().Object()))
	}
	return calls
}

func readCall(id string, function wire.Object) chat.Call {
	return chat.Call{ID: id, Name: function.Get("name").Required().Text(), Arguments: wire.Arguments(function.Get("arguments"))}
}

// readTool keeps the client's fields and their order for the template, but for nulls.
func readTool(object wire.Object) chat.Tool {
	if kind := object.Get("type"); kind.Present() && kind.Keyword() != "function" {
		kind.Failf("must be function, not %.40s", kind.Raw())
	}
	function := object.Get("function").Required().Object()
	tool := chat.Tool{
		Name:        wire.ToolName(function.Get("name")),
		Description: function.Get("description").Text(),
		Parameters:  wire.Parameters(function.Get("parameters")),
		Strict:      function.Get("strict").Bool(),
	}
	tool.Definition = wire.WithField(object, "function", wire.WithField(function, "parameters", tool.Parameters))
	if !object.Get("type").Present() {
		tool.Definition = append([]byte(`{"type": "function", `), tool.Definition[1:]...)
	}
	return tool
}

var toolChoices = map[string]chat.ToolChoice{
	"auto": chat.ToolsAuto, "none": chat.ToolsNone, "required": chat.ToolsRequired, "any": chat.ToolsRequired,
}

// ReadToolMode reads auto, none or required.
func ReadToolMode(v wire.Value) chat.ToolChoice {
	choice, known := toolChoices[v.Keyword()]
	if v.Present() && !known {
		v.Failf("must be auto, none, required or a function, not %.40s", v.Raw())
	}
	return choice
}

func readToolChoice(request *chat.Request, v wire.Value) {
	if !v.IsObject() {
		request.ToolChoice = ReadToolMode(v)
		return
	}
	nameIn := func(choice wire.Object) string {
		return wire.ToolName(choice.Get("function").Or(choice.Value).Object().Get("name"))
	}
	allowed := v.Object().Get("allowed_tools").Object()
	if !allowed.Present() {
		request.ToolChoice = chat.ToolsRequired
		request.OnlyTool = nameIn(v.Object())
		return
	}
	names := map[string]bool{}
	for _, tool := range allowed.Get("tools").AtMost(chat.MaxTools) {
		names[nameIn(tool.Object())] = true
	}
	request.ToolChoice = ReadToolMode(allowed.Get("mode"))
	request.Tools = slices.DeleteFunc(request.Tools, func(tool chat.Tool) bool { return !names[tool.Name] })
}

// ReadFormat reads the format of the answer. It also takes a schema beside the type, as llama-server and the Responses API spell it.
func ReadFormat(request *chat.AnswerFormat, format wire.Object) {
	if len(format.Fields) == 0 {
		return
	}
	holder := format.Get("json_schema").Or(format.Value).Object()
	switch kind := format.Get("type").Required(); kind.Keyword() {
	case "text":
		return
	case "json_object":
	case "json_schema":
		if !format.Get("schema").Present() {
			format.Get("json_schema").Required()
		}
	default:
		kind.Failf("must be text, json_object or json_schema, not %.40s", kind.Raw())
	}
	request.Schema = chat.AnyObject
	request.SchemaField = format.Path()
	if schema := holder.Get("schema"); schema.Present() {
		request.Schema = schema.Object().Raw()
		request.SchemaField = schema.Path()
	}
	request.StrictSchema = holder.Get("strict").Bool()
}
