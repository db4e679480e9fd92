// Package prompt turns a conversation into prompt tokens through the model's Jinja chat template. It alone fits a
// conversation to a template, for every dialect: first Arrange, and then Template.Build.
package prompt

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/ardanlabs/jinja"

	"verbatim/toolparsers"
)

// ChatML is the template for models that carry none.
const ChatML = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

// Template is a compiled chat template. It is safe for concurrent use.
type Template struct {
	compiled *jinja.Template
	bos, eos string
}

// Options adjust one rendering.
type Options struct {
	// Variables are set for the template, as JSON. They cannot replace messages or tools.
	Variables map[string]json.RawMessage
	// Structured tells that the answer is held to a schema.
	Structured bool
}

// Compile parses a template, which will see bos and eos as bos_token and eos_token.
func Compile(source, bos, eos string) (*Template, error) {
	compiled, err := jinja.Compile(watched(source))
	if err != nil {
		return nil, err
	}
	return &Template{compiled: compiled, bos: bos, eos: eos}, nil
}

// Render renders a conversation and the generation prompt. An error carries the template's own words.
func (t *Template) Render(conversation toolparsers.Conversation, options Options) (string, error) {
	var values converter
	variables := make(map[string]jinja.Value, len(options.Variables)+5)
	for name, raw := range options.Variables {
		variables[name] = values.fromJSON(raw)
	}
	variables["messages"] = values.messages(conversation.Messages)
	delete(variables, "tools")
	if len(conversation.Tools) > 0 {
		variables["tools"] = values.tools(conversation.Tools)
	}
	text, err := t.execute(variables)
	return values.restoreNumbers(text), err
}

func (t *Template) execute(variables map[string]jinja.Value) (text string, err error) {
	// The library panics on some values of a type that the template did not expect.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	for name, value := range map[string]jinja.Value{
		"bos_token":             jinja.NewString(t.bos),
		"eos_token":             jinja.NewString(t.eos),
		"add_generation_prompt": jinja.NewBool(true),
	} {
		if _, set := variables[name]; !set {
			variables[name] = value
		}
	}
	variables[watchdogName] = newWatchdog(time.Now().Add(maxRenderTime))
	return t.compiled.RenderValues(variables)
}
