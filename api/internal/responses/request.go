package responses

import (
	"fmt"
	"slices"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

type request struct {
	chat.Request
	declared      map[string]declaration // by the name that the model sees
	packReasoning bool
	deferral      wire.Deferral
	settings      settings
}

// readRequest translates a body. Faults are the body's Err.
func readRequest(body wire.Object) *request {
	refuseState(body)
	wire.Refuse(body, wire.Lacking{Name: "moderation"}, wire.Lacking{Name: "context_management", Instead: "have the client shorten its history"})
	include := wire.Strings(body.Get("include"), wire.MaxItems)
	r := &request{
		declared:      map[string]declaration{},
		packReasoning: slices.Contains(include, "reasoning.encrypted_content"),
		Request: chat.Request{
			SingleCall: !body.Get("parallel_tool_calls").BoolOr(true),
			Variables:  wire.Variables(body.Get("chat_template_kwargs")),
			Thinking:   wire.Thinking(body),
			Generation: wire.Generation(body, body.Get("max_output_tokens"), 1, body.Get("stop")),
		},
	}
	r.Alternatives = wire.OrZero(body.Get("top_logprobs").Int(0, chat.MaxAlternatives))
	r.Logprobs = r.Alternatives > 0 || slices.Contains(include, "message.output_text.logprobs")
	s := &r.settings
	*s = settings{
		Parallel: !r.SingleCall, Temperature: r.Sampling.Temperature, TopP: r.Sampling.TopP, MaxTokens: r.MaxTokens,
		Metadata: wire.Variables(body.Get("metadata")), Truncation: "disabled",
	}
	s.Tools = r.readTools(body.Get("tools"), scope{})
	r.readInput(body)
	if len(r.Tools) == 0 && len(s.Tools) < len(body.Get("tools").List()) {
		wire.RefuseHosted(body.Get("tools"))
	}
	r.deferral.Unreachable = r.declared[searchTool].kind != searchItem
	s.ToolChoice = r.readToolChoice(body.Get("tool_choice"))
	r.deferral.Apply(&r.Request)
	s.Text.Format = r.readFormat(body.Get("text").Object().Get("format").Or(body.Get("response_format")).Object())
	wire.Constraint(body, &r.AnswerFormat)
	if instructions := body.Get("instructions"); instructions.IsString() {
		s.Instructions = new(instructions.Text())
	}
	return r
}

// refuseState refuses what refers to something stored: to go on without it would answer another question.
func refuseState(body wire.Object) {
	for _, name := range []string{"previous_response_id", "conversation", "prompt"} {
		if v := body.Get(name); v.Present() && string(v.Raw()) != `""` {
			v.Failf("is not supported, since this server stores nothing; send the whole conversation as input")
		}
	}
	if v := body.Get("background"); v.Bool() {
		v.Failf("is not supported, since this server stores nothing; use stream for long replies")
	}
}

// readFormat returns the format as a response repeats it.
func (r *request) readFormat(given wire.Object) format {
	if given.Get("type").Keyword() == "json_schema" && !given.Get("json_schema").Present() {
		given.Get("schema").Required()
	}
	openai.ReadFormat(&r.AnswerFormat, given)
	switch {
	case r.Schema == nil:
		return format{Type: "text"}
	case r.SchemaField == given.Path():
		return format{Type: "json_object"}
	default:
		return format{Type: "json_schema", Name: new(given.Get("name").Text()), Schema: r.Schema, Strict: new(r.StrictSchema)}
	}
}

// fields returns this request's names of the chat package's fields.
func (r *request) fields() map[string]string {
	names := map[string]string{"messages": "input"}
	for i, tool := range r.Tools {
		names[fmt.Sprintf("tools[%d]", i)] = r.declared[tool.Name].path
	}
	return names
}
