// Package prompt turns a conversation into prompt tokens through the model's Jinja chat template. It alone fits a
// conversation to a template, for every dialect: first Arrange, and then Dialogue.Build.
package prompt

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/ardanlabs/jinja"

	"verbatim/internal/conversation"
	"verbatim/toolparsers"
)

// ChatML is the template for models that carry none.
const ChatML = "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}" +
	"{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"

// Template is a compiled chat template. It is safe for concurrent use.
type Template struct {
	compiled *jinja.Template
	source   string
	bos, eos string
	shape    shape
	controls controls
	// probesEnd is set while the template is probed: it is when the time for that is up.
	probesEnd atomic.Pointer[time.Time]
}

// maxSource is over fifty times the size of the largest real template.
const maxSource = 4 << 20

// Options adjust one rendering.
type Options struct {
	// Variables are set for the template. They cannot replace messages or tools.
	Variables Variables
	// Structured tells that the answer is held to a schema.
	Structured bool
	// Done, once closed, ends the rendering.
	Done <-chan struct{}
	// Unlisted are the tools that the conversation itself introduces, if at all. They may be called all the same.
	Unlisted map[string]bool
	// Images are those whose markers are in the conversation.
	Images *conversation.Images

	isSample bool
}

// Compile parses a template, which will see bos and eos as bos_token and eos_token, and finds out how it wants
// its messages and how it is told to think.
func Compile(source, bos, eos string) (*Template, error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("its %d bytes are more than the limit of %d", len(source), maxSource)
	}
	if _, err := jinja.Compile(source); err != nil { // first, since tags that never end make watched slow
		return nil, err
	}
	text, tags := watched(source)
	compiled, err := jinja.Compile(text)
	if err != nil {
		return nil, err
	}
	t := &Template{compiled: compiled, source: source, bos: bos, eos: eos}
	t.probe(func() {
		t.findShape()
		t.findControls(tags)
	})
	return t, nil
}

// probe runs work under the limits of probes. Nothing else may use the template meanwhile.
func (t *Template) probe(work func()) {
	t.probesEnd.Store(new(time.Now().Add(maxProbeTime)))
	defer t.probesEnd.Store(nil)
	work()
}

// IgnoresMessages tells whether the template renders a question without its text.
func (t *Template) IgnoresMessages() (ignores bool) {
	t.probe(func() {
		text, err := t.Render(toolparsers.Conversation{Messages: sample(userTurn)}, Options{})
		ignores = err == nil && !strings.Contains(strings.ToLower(text), sampleText(0))
	})
	return ignores
}

// Model returns what toolparsers can learn from the template, with the server's default variables.
func (t *Template) Model(defaults Variables) toolparsers.Model {
	// Requests may turn thinking on, so what the template can show must not depend on the default.
	usual := maps.Clone(defaults)
	maps.DeleteFunc(usual, func(name string, _ json.RawMessage) bool { return controlName.MatchString(" " + name) })
	thinking, _ := t.Variables(usual, Thinking{On: new(true)}, nil)
	with := func(variables Variables) func(toolparsers.Conversation) (string, error) {
		return func(c toolparsers.Conversation) (string, error) { return t.Render(c, Options{Variables: variables}) }
	}
	return toolparsers.Model{Template: t.source, Render: with(usual), RenderThinking: with(thinking)}
}

// Render renders a conversation and the generation prompt. An error carries the template's own words.
func (t *Template) Render(conversation toolparsers.Conversation, options Options) (string, error) {
	var values converter
	variables := make(map[string]jinja.Value, len(options.Variables)+5)
	for name, raw := range options.Variables {
		variables[name] = values.fromJSON(raw)
	}
	variables["messages"] = listOf(conversation.Messages, func(m toolparsers.Message) jinja.Value { return values.message(t.shape.apply(m)) })
	delete(variables, "tools")
	if len(conversation.Tools) > 0 {
		variables["tools"] = values.tools(conversation.Tools)
	}
	text, err := t.execute(variables, newWatchdog(options, values.bytes, t.probesEnd.Load()))
	return values.restoreNumbers(text), err
}

func (t *Template) execute(variables map[string]jinja.Value, watchdog *watchdog) (text string, err error) {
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
	if err := watchdog.step(0); err != nil {
		return "", err
	}
	watchdog.addTo(variables)
	return t.compiled.RenderValues(variables)
}
