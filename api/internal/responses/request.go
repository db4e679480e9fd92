package responses

import (
	"fmt"
	"slices"

	"github.com/gin-gonic/gin"

	"verbatim/api/internal/openai"
	"verbatim/api/internal/wire"
	"verbatim/internal/chat"
)

type request struct {
	chat.Request
	declared      map[string]declaration // by the name that the model sees
	packReasoning bool
	// settings are the fields that a response repeats, in the form that the specification gives them.
	settings gin.H
}

// readRequest translates a body. Faults are the body's Err.
func readRequest(body wire.Object) *request {
	refuseState(body)
	include := wire.Strings(body.Get("include"))
	r := &request{
		declared:      map[string]declaration{},
		packReasoning: slices.Contains(include, "reasoning.encrypted_content"),
		Request: chat.Request{
			SingleCall: !body.Get("parallel_tool_calls").BoolOr(true),
			Variables:  wire.Variables(body.Get("chat_template_kwargs")),
			Thinking:   wire.Thinking(body),
			Generation: chat.Generation{
				MaxTokens:    wire.MaxTokens(body.Get("max_output_tokens").Or(body.Get("max_tokens")), 1),
				Stop:         wire.Strings(body.Get("stop")),
				Sampling:     wire.Sampling(body),
				Alternatives: wire.OrZero(body.Get("top_logprobs").Int(0, chat.MaxAlternatives)),
			},
		},
	}
	r.Logprobs = r.Alternatives > 0 || slices.Contains(include, "message.output_text.logprobs")
	tools := r.readTools(body.Get("tools"), "", "")
	r.readInput(body)
	r.settings = gin.H{
		"tools": tools, "tool_choice": r.readToolChoice(body.Get("tool_choice")), "parallel_tool_calls": !r.SingleCall,
		"text":        gin.H{"format": r.readFormat(body.Get("text").Object().Get("format").Object())},
		"temperature": r.Sampling.Temperature, "top_p": r.Sampling.TopP, "max_output_tokens": r.MaxTokens,
		"instructions": nil, "metadata": wire.Variables(body.Get("metadata")),
		"store": false, "previous_response_id": nil, "truncation": "disabled",
	}
	if instructions := body.Get("instructions"); instructions.IsString() {
		r.settings["instructions"] = instructions.Text()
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
func (r *request) readFormat(format wire.Object) gin.H {
	if format.Get("type").Keyword() == "json_schema" && !format.Get("json_schema").Present() {
		format.Get("schema").Required()
	}
	openai.ReadFormat(&r.Request, format)
	switch {
	case r.Schema == nil:
		return gin.H{"type": "text"}
	case r.SchemaField == format.Path():
		return gin.H{"type": "json_object"}
	default:
		return gin.H{"type": "json_schema", "name": format.Get("name").Text(), "schema": r.Schema, "strict": r.StrictSchema}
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
