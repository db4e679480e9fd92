package toolparsers

import (
	"regexp"
	"strings"
)

// inkling is a series of messages, each <|message_model|>, a tool's name if it is a call, a marker of its kind, and
// a body. A call's body is {"name": NAME, "args": ARGS}.
func inkling(p *probe) family {
	const (
		start, end               = "<|message_model|>", "<|end_message|>"
		text, thinking, callJSON = "<|content_text|>", "<|content_thinking|>", "<|content_invoke_tool_json|>"
	)
	// Some templates begin the first message for the model.
	lead, between := start, end
	if strings.HasSuffix(p.offered, start) {
		lead, between = "", end+start
	}
	call := []string{"{name}" + callJSON + `{{_}"name":{_}"{name}",{_}"args":{_}{arguments}{_}}`}
	closing := "{?" + end + "}"
	f := family{
		signed: p.mentions(start, callJSON),
		usual:  Spelling{Open: lead, Call: call, Separator: end + start, Close: end, First: true},
		others: []Spelling{{Open: closing + start, Call: call, Separator: end + start, Close: closing}},
		closer: words("?" + end),
		channels: &channels{
			named:   true,
			ends:    []string{text, thinking, callJSON},
			closers: []string{end},
			openers: []string{start},
			unended: regexp.MustCompile(`^\s*(?:<\|message_model\|>)+`),
			interpret: func(s *scanner, header string) message {
				switch {
				case strings.HasSuffix(header, thinking):
					return message{kind: Reasoning}
				case strings.HasSuffix(header, callJSON):
					return message{kind: Content, call: func() state { return s.expect([]opener{marked("{", readEnvelope)}) }}
				}
				return message{kind: Content}
			},
		},
	}
	f.syntax = Syntax{
		ReasoningOpen:  lead + thinking,
		ReasoningClose: between,
		AnswerOpen:     lead + text,
		AnswerClose:    end,
		Headers:        around(closing+"{?"+start+"}", []string{text, thinking}, ""),
		Openers:        f.channels.bodyEnds(),
	}
	return f
}
