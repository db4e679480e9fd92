package toolparsers

import (
	"encoding/json"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// Learning renders an assistant's turn with samples in it, and reads the markup off what stands around them.

// lessonTools declare every argument that a sample has, since some templates look up their types.
var lessonTools = func() []Tool {
	const parameters = `{"type": "object", "properties": {` +
		`"probe_key": {"type": "string", "description": "A key."}, "probe_k1": {"type": "integer", "description": "A key."}, ` +
		`"probe_k2": {"type": "integer", "description": "A key."}, "probe_number": {"type": "number", "description": "A key."}, ` +
		`"probe_boolean": {"type": "boolean", "description": "A key."}, ` +
		`"probe_array": {"type": "array", "items": {"type": "string"}, "description": "A key."}, ` +
		`"probe_object": {"type": "object", "properties": {"probe_inner": {"type": "integer", "description": "A key."}}, "description": "A key."}` +
		`}, "required": []}`
	tool := func(name string) Tool {
		definition := `{"type": "function", "function": {"name": "` + name + `", "description": "` + sampleDescription + `", "parameters": ` + parameters + `}}`
		return Tool{Name: name, Description: sampleDescription, Parameters: json.RawMessage(parameters), Definition: json.RawMessage(definition)}
	}
	return []Tool{tool(sampleName), tool("other_tool")}
}()

// afterQuestion renders messages after the sample question, with thinking on, and returns what follows that question.
func (p *probe) afterQuestion(messages ...Message) string {
	key := string(marshal(messages))
	if after, known := p.rendered[key]; known {
		return after
	}
	text, err := p.RenderThinking(Conversation{Messages: append([]Message{sampleUser}, messages...), Tools: toolsFor(messages)})
	_, after, _ := strings.Cut(text, sampleUser.Content)
	if err != nil {
		after = ""
	}
	// No markup is longer, and comparing it must stay quick whatever a template writes.
	const maxTurn = 16 << 10
	p.rendered[key] = strings.Clone(after[:min(len(after), maxTurn)])
	return p.rendered[key]
}

// toolsFor returns the fewest tools that declare the calls of some samples, since listing tools is slow.
func toolsFor(messages []Message) []Tool {
	for _, m := range messages {
		for _, call := range m.Calls {
			if call.Name != sampleName {
				return lessonTools
			}
		}
		for _, call := range m.Calls {
			if !strings.HasPrefix(call.Arguments, `{"probe_key"`) || len(members(call.Arguments)) > 1 {
				return lessonTools[:1]
			}
		}
	}
	return sampleTools
}

// turn renders an assistant's message, and returns all from the sample question on.
func (p *probe) turn(m Message, form argumentsForm) string {
	m.Role = "assistant"
	var results []Message
	for _, call := range m.Calls {
		results = append(results, Message{Role: "tool", CallID: call.ID, Name: call.Name, Content: sampleResult})
	}
	if form == asString && len(m.Calls) > 0 {
		m = withStringArguments(m)
	}
	if text := p.afterQuestion(m); text != "" {
		return text
	}
	// The template wants the last word for someone else.
	if results == nil {
		results = []Message{{Role: "user", Content: sampleResult}}
	}
	text, _, _ := strings.Cut(p.afterQuestion(append([]Message{m}, results...)...), sampleResult)
	return text
}

// reply returns what the model would write of a rendered turn, and the prompt before that.
func (p *probe) reply(turn string) (prompt, reply string) {
	all := atoms(turn)
	prompt = sharedStart(all, atoms(p.header))
	if opened := sharedStart(all, atoms(p.prompt)); len(opened) > len(prompt) {
		prompt = opened
	}
	reply = turn[len(prompt):]
	from := 0
	if at := strings.LastIndex(reply, sampleThought); at >= 0 { // the engine may take its closer for an end
		from = at + max(0, strings.Index(reply[at:], sampleText), strings.Index(reply[at:], sampleName))
	}
	end := len(reply)
	for _, token := range p.EndTokens {
		if at := strings.Index(reply[from:], token); at >= 0 && token != "" {
			end = min(end, from+at)
		}
	}
	if end == len(reply) { // then the turn ends as others do
		end -= max(len(sharedEnd(all, atoms(p.prompt))), len(sharedEnd(all, atoms(p.answerEnd))))
	}
	return prompt, reply[:max(0, end)]
}

// body returns the reply of an assistant's message after any reasoning.
func (p *probe) body(m Message, form argumentsForm) string {
	_, reply := p.reply(p.turn(m, form))
	if closer := p.framing.reasoning.close; closer != "" {
		if before, after, closes := strings.Cut(reply, closer); closes && !strings.Contains(before, "probe_") {
			return after
		}
	}
	return reply
}

// reasoningField matches the names under which a template may look for a message's reasoning.
var reasoningField = regexp.MustCompile(`(?i)(?:\.|\[['"]|get\(['"])(\w*(?:think|thought|reason)\w*)`)

// reasoningFields returns those names, after the usual ones.
func (p *probe) reasoningFields() []string {
	const most = 12
	fields := []string{"thinking", "reasoning", "tool_plan"}
	for _, found := range reasoningField.FindAllStringSubmatch(p.Template, 1000) {
		if len(fields) < most && found[1] != "reasoning_content" && !slices.Contains(fields, found[1]) {
			fields = append(fields, found[1])
		}
	}
	return fields
}

// readsBack tells whether a family reads the calls that the template writes, whatever their arguments, and finds
// nothing else in them.
func (p *probe) readsBack(f family, form argumentsForm) bool {
	typed := Call{ID: "probeid01", Name: sampleName, Arguments: `{"probe_key": "1 < 2 & é,\n  b", "probe_k1": 7, "probe_number": 0.5, ` +
		`"probe_boolean": true, "probe_array": ["a", "b"], "probe_object": {"probe_inner": 3}}`}
	numeral := Call{ID: "a1B2c3D4e", Name: lessonTools[1].Name, Arguments: `{"probe_key": "42"}`}
	empty := Call{ID: "a1B2c3D4e", Name: sampleName, Arguments: "{}"}
	reader := newReader("", f, p.framing)
	for i, m := range []Message{
		{Calls: []Call{typed}},
		{Calls: []Call{empty}},
		{Calls: []Call{numeral, typed}},
		{Calls: []Call{numeral}, Content: sampleText},
	} {
		prompt, reply := p.reply(p.turn(m, form))
		// What a template refuses or leaves out is no sign of how the model writes it.
		if !strings.Contains(reply, sampleName) {
			m.Calls = slices.DeleteFunc(m.Calls, func(c Call) bool { return c.Name == sampleName && i > 0 })
		}
		if !strings.Contains(reply, sampleText) {
			m.Content = ""
		}
		skipped := i > 0 && !strings.Contains(reply, "_tool") || m.Content != "" && len(f.openers)+len(f.syntax.Headers) == 0
		if !skipped && !reads(reader, prompt, reply, m) {
			return false
		}
	}
	return true
}

// reads tells whether a format finds a message's text and calls in a reply.
func reads(f *format, prompt, reply string, want Message) bool {
	parser := f.NewParser(Turn{Conversation: Conversation{Tools: lessonTools}, Prompt: prompt})
	var got Message
	complete := 0
	for _, delta := range slices.Concat(slices.Clone(parser.Feed(reply)), parser.Flush(true)) {
		switch delta.Kind {
		case Content, Reasoning: // some templates show the text beside calls as reasoning
			got.Content += delta.Text
		case CallStart:
			got.Calls = append(got.Calls, Call{Name: delta.Text})
		case Arguments:
			got.Calls[len(got.Calls)-1].Arguments += delta.Text
		case CallEnd:
			complete++
		}
	}
	return trim(got.Content) == want.Content && complete == len(got.Calls) && slices.EqualFunc(got.Calls, want.Calls, sameCall)
}

func sameCall(a, b Call) bool {
	var x, y any
	return a.Name == b.Name && json.Unmarshal([]byte(a.Arguments), &x) == nil && json.Unmarshal([]byte(b.Arguments), &y) == nil &&
		reflect.DeepEqual(x, y)
}
