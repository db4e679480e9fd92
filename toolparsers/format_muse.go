package toolparsers

import (
	"regexp"
	"strings"
)

// muse is a series of messages, each to=RECIPIENT, <|message|> and a body. One to self is reasoning, and one to a
// tool holds a call with tagged values.
func muse(p *probe) family {
	const next = "<|eom|>" + messageStart
	block := Spelling{
		Open:      "<atem:function_calls>\n",
		Call:      []string{`<atem:invoke name="{name}">` + "\n{arguments}</atem:invoke>"},
		Separator: "{\n}",
		Close:     "\n</atem:function_calls>",
		Values:    TaggedValues,
		Tags:      Tags{BeforeKey: `{_}<atem:parameter name="`, AfterKey: `">`, AfterValue: "</atem:parameter>\n"},
	}
	f := familyOf(block)
	f.signed = p.mentions("<|message|>", "to=self")
	call := " to={name}<|message|>" + block.Open + block.Call[0] + block.Close
	f.usual = Spelling{Call: []string{call}, Separator: next, First: true, Values: TaggedValues, Tags: block.Tags}
	later := f.usual
	later.Open, later.First = "{?<|eom|>}"+messageStart, false
	f.others = []Spelling{later}
	inMessage := f.openers
	f.openers = nil
	f.channels = &channels{
		starts:  []string{"<|start|>", "to="},
		ends:    []string{"<|message|>"},
		closers: []string{"<|eom|>", "<|eot|>"},
		openers: []string{messageStart},
		unended: regexp.MustCompile(`^\s*(?:<\|start\|>assistant\s*)*(?:to=(?:self|user|commentary|[^\s<]+)\s*)?`),
		interpret: func(s *scanner, header string) message {
			switch museRecipient(header) {
			case "self":
				return message{kind: Reasoning}
			case "", "user", "commentary":
				return message{kind: Content}
			}
			return message{kind: Content, call: func() state { return s.expect(inMessage) }}
		},
	}
	f.syntax = Syntax{
		ReasoningOpen:  " to=self<|message|>",
		ReasoningClose: next,
		AnswerOpen:     " to=user<|message|>",
		Headers:        around("{?<|eom|>}{?"+messageStart+"}{_}to=", []string{"self", "user", "commentary"}, "<|message|>"),
		Openers:        f.channels.bodyEnds(),
	}
	return f
}

func museRecipient(header string) string {
	at := strings.LastIndex(header, "to=")
	if at < 0 {
		return ""
	}
	recipient, _, _ := strings.Cut(header[at+len("to="):], "<")
	return trim(recipient)
}
