package toolparsers

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"
)

func (f *format) Prepare(c Conversation) Conversation {
	messages := slices.Clone(c.Messages)
	for i := range messages {
		messages[i].Calls = f.repairArguments(messages[i].Calls)
	}
	if f.family.rewrite != nil {
		messages = f.family.rewrite(messages)
	}
	if f.plan.uniqueIDs {
		makeIDsUnique(messages)
	}
	if f.plan.shortIDs {
		messages = withMistralIDs(messages)
	}
	if f.plan.textApart || f.plan.textInResult {
		messages = moveTextFromCalls(messages, f.plan.textInResult)
	}
	if f.plan.oneCall {
		messages = splitCalls(messages)
	}
	calls := 0
	for i, m := range messages {
		messages[i] = f.placeCalls(m, calls)
		calls += len(m.Calls)
		if messages[i].Reasoning != "" && f.plan.carryReasoning != nil {
			messages[i] = f.plan.carryReasoning(messages[i])
		}
	}
	if f.plan.rewriteResults {
		messages = f.rewriteResults(messages)
	}
	if f.plan.bridge != nil {
		messages = bridgeResults(messages, *f.plan.bridge)
	}
	if len(c.Tools) == 0 {
		return Conversation{Messages: messages, Tools: c.Tools}
	}
	return f.offerTools(messages, c.Tools)
}

// repairArguments returns a copy of calls whose arguments the template can take.
func (f *format) repairArguments(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i, call := range calls {
		text := strings.Trim(call.Arguments, spaces)
		if text == "" {
			calls[i].Arguments = "{}"
		} else if f.plan.wrapBroken && (text[0] != '{' || !json.Valid([]byte(text))) {
			calls[i].Arguments = `{"arguments": ` + quote(call.Arguments) + `}`
		}
	}
	return calls
}

// makeIDsUnique numbers each use of an id after the first, in place. The nth result of an id answers its nth call.
func makeIDsUnique(messages []Message) {
	calls, results := map[string]int{}, map[string]int{}
	numbered := func(id string, uses map[string]int) string {
		uses[id]++
		if uses[id] == 1 {
			return id
		}
		return id + "_" + strconv.Itoa(uses[id])
	}
	for i, m := range messages {
		for j, call := range m.Calls {
			m.Calls[j].ID = numbered(call.ID, calls)
		}
		if m.Role == "tool" {
			messages[i].CallID = numbered(m.CallID, results)
		}
	}
}

// placeCalls puts a message's calls where the template shows them. Earlier is the number of calls before them.
func (f *format) placeCalls(m Message, earlier int) Message {
	if len(m.Calls) == 0 {
		return m
	}
	if f.plan.inlineCalls {
		s := f.family.usual
		if s.Unmarked && m.Content != "" {
			m.Content += "\n"
		}
		m.Content += s.writeCalls(s.Call[0], m.Calls, earlier)
		m.Calls = nil
		return m
	}
	if f.plan.textAsReasoning {
		m = textAsReasoning(m)
	}
	if f.plan.stringArguments {
		m = withStringArguments(m)
	}
	return m
}

// moveTextFromCalls puts the text beside calls into a message before them, or else before the result that follows.
func moveTextFromCalls(messages []Message, intoResult bool) (moved []Message) {
	for i, m := range messages {
		switch said := "(You said: " + m.Content + ")"; {
		case len(m.Calls) == 0 || isBlank(m.Content):
		case !intoResult:
			moved = append(moved, Message{Role: m.Role, Name: m.Name, Content: m.Content})
			m.Content = ""
		case i+1 < len(messages):
			messages[i+1].Content = paragraphs(said, messages[i+1].Content)
			m.Content = ""
		default:
			return append(moved, m, Message{Role: "tool", CallID: m.Calls[0].ID, Name: m.Calls[0].Name, Content: said})
		}
		moved = append(moved, m)
	}
	return moved
}

func textAsReasoning(m Message) Message {
	if strings.Trim(m.Content, spaces) != "" {
		m.Reasoning = paragraphs(m.Reasoning, m.Content)
	}
	m.Content = ""
	return m
}

func paragraphs(first, second string) string {
	if first == "" || second == "" {
		return first + second
	}
	return first + "\n\n" + second
}

// withField sets a field to JSON text, in a map of the message's own.
func withField(m Message, name, value string) Message {
	fields := map[string]json.RawMessage{}
	maps.Copy(fields, m.Fields)
	fields[name] = json.RawMessage(value)
	m.Fields = fields
	return m
}

func withStringArguments(m Message) Message {
	calls := make([]string, len(m.Calls))
	for i, call := range m.Calls {
		calls[i] = `{"id": ` + quote(call.ID) + `, "type": "function", "function": {"name": ` + quote(call.Name) +
			`, "arguments": ` + quote(call.Arguments) + `}}`
	}
	return withField(m, "tool_calls", "["+strings.Join(calls, ", ")+"]")
}

// resultsAfter returns the run of tool messages that follows messages[i], sorted in place into the order
// of its calls, and for each the index of its call. A result whose id matches no call keeps its place.
func resultsAfter(messages []Message, i int) (results []Message, callOf []int) {
	end := i + 1
	for end < len(messages) && messages[end].Role == "tool" {
		end++
	}
	results = messages[i+1 : end]
	waiting := map[string][]int{} // a client may give several calls one id
	for n, call := range messages[i].Calls {
		waiting[call.ID] = append(waiting[call.ID], n)
	}
	answers := make([][]Message, len(messages[i].Calls))
	for n, result := range results {
		n = min(n, len(answers)-1)
		if calls := waiting[result.CallID]; len(calls) > 0 {
			n = calls[0]
			waiting[result.CallID] = calls[1:]
		}
		answers[n] = append(answers[n], result)
	}
	for n, group := range answers {
		for _, result := range group {
			results[len(callOf)] = result
			callOf = append(callOf, n)
		}
	}
	return results, callOf
}

// splitCalls gives each call a message of its own, followed by its result.
func splitCalls(messages []Message) []Message {
	var split []Message
	for i := 0; i < len(messages); i++ {
		m := messages[i]
		if len(m.Calls) < 2 {
			split = append(split, m)
			continue
		}
		results, callOf := resultsAfter(messages, i)
		i += len(results)
		for n, call := range m.Calls {
			part := Message{Role: m.Role, Name: m.Name}
			if n == 0 {
				part = m
			}
			part.Calls = []Call{call}
			split = append(split, part)
			for len(results) > 0 && callOf[0] == n {
				split = append(split, results[0])
				results = results[1:]
				callOf = callOf[1:]
			}
		}
	}
	return split
}

// bridgeResults puts a message before each user message that interrupts a tool loop.
func bridgeResults(messages []Message, bridge Message) []Message {
	bridged := make([]Message, 0, len(messages))
	for i, m := range messages {
		if i > 0 && m.Role == "user" && (messages[i-1].Role == "tool" || len(messages[i-1].Calls) > 0) {
			bridged = append(bridged, bridge)
		}
		bridged = append(bridged, m)
	}
	return bridged
}

// rewriteResults turns tool messages into the family's own, or else each run of them into one user message.
func (f *format) rewriteResults(messages []Message) []Message {
	var rewritten []Message
	var run []string
	for i, m := range messages {
		switch {
		case m.Role == "tool" && f.family.result != nil:
			m = f.family.result(m)
		case m.Role == "tool":
			run = append(run, "<tool_response>\n"+m.Content+"\n</tool_response>")
			if i+1 < len(messages) && (messages[i+1].Role == "tool" || f.plan.alternate && messages[i+1].Role == "user") {
				continue
			}
			m = Message{Role: "user", Content: strings.Join(run, "\n")}
		case len(run) > 0:
			m.Content = paragraphs(strings.Join(run, "\n"), m.Content)
		}
		rewritten = append(rewritten, m)
		run = nil
	}
	return rewritten
}
