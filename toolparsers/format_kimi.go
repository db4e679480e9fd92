package toolparsers

import (
	"strconv"
	"strings"
)

// kimiK2 is a section of <|tool_call_begin|>functions.NAME:INDEX<|tool_call_argument_begin|>ARGS<|tool_call_end|>.
// The text that holds the name is also the call's id.
func kimiK2(p *probe) family {
	const (
		section, sectionEnd = "<|tool_calls_section_begin|>", "<|tool_calls_section_end|>"
		begin, middle, end  = "<|tool_call_begin|>", "<|tool_call_argument_begin|>", "<|tool_call_end|>"
	)
	// Results must carry the ids that the template makes up for the calls.
	perMessage := p.mentions(section) &&
		strings.Count(p.ask(append(sampleRound("", "1"), sampleRound("", "2")...)...), begin+kimiID(sampleName, 0)) == 2
	labels := []string{"functions.{name}:{index}", "functions.{name}", "{name}:{index}", "{name}"}
	calls := around(begin+"{_}", labels, loosely(" "+middle+" {arguments} "+end))
	closing := "{_}{?" + sectionEnd + "}"
	return family{
		signed: p.mentions(section),
		usual:  Spelling{Open: section, Call: []string{begin + labels[0] + middle + "{arguments}" + end}, Close: sectionEnd},
		others: []Spelling{
			{Open: "{?" + section + "}", Call: calls[:2], Separator: "{_}", Close: closing},
			// Without the prefix, an undeclared name could be a declared one with it.
			{Call: around("{?"+section+"}", calls, closing), Unmarked: true},
		},
		openers: []opener{
			marked(section+" "+begin+" NAME "+middle, readJSON),
			marked(begin+" NAME "+middle, readJSON),
		},
		closer:   words("?" + end + " ?" + sectionEnd),
		identify: identifyKimi,
		rewrite:  func(messages []Message) []Message { return withKimiIDs(messages, perMessage) },
	}
}

func kimiID(name string, index int) string { return "functions." + name + ":" + strconv.Itoa(index) }

// identifyKimi keeps the model's index unless the conversation already has that id.
func identifyKimi(s *scanner, written, _ string) (name, id string) {
	name, index := strings.TrimPrefix(written, "functions."), s.calls
	if at := strings.LastIndexByte(name, ':'); at >= 0 {
		if n, err := strconv.Atoi(name[at+1:]); err == nil {
			name = name[:at]
			index = n
		}
	}
	id = kimiID(name, index)
	for index = s.calls; s.ids[id]; index++ {
		id = kimiID(name, index)
	}
	return name, id
}

// withKimiIDs renumbers the calls, since the model imitates foreign ids and then leaves out the name.
func withKimiIDs(messages []Message, perMessage bool) []Message {
	index := 0
	for i, m := range messages {
		if len(m.Calls) == 0 {
			continue
		}
		if perMessage {
			index = 0
		}
		results, callOf := resultsAfter(messages, i)
		for n, call := range m.Calls {
			m.Calls[n].ID = kimiID(call.Name, index)
			index++
		}
		for n := range results {
			results[n].CallID = m.Calls[callOf[n]].ID
		}
	}
	return messages
}
