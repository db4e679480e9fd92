package toolparsers

import (
	"regexp"
	"strings"
)

// harmony is a series of messages, each a header, <|message|> and a body. The header's channel tells
// reasoning from the answer, and its recipient makes the body a call's arguments.
func harmony(p *probe) family {
	const body = "<|message|>{arguments}"
	var calls, headers []string
	for _, channel := range []string{"analysis", "commentary", "final", "final{_}<|constrain|>json"} {
		headers = append(headers, "{?"+messageEnd+"}{?"+messageStart+"}<|channel|>"+channel+"<|message|>")
	}
	for _, header := range []string{
		"<|channel|>commentary to=functions.{name}",
		" to=functions.{name}<|channel|>commentary",
		"<|channel|>analysis to=functions.{name}",
	} {
		calls = append(calls, header+"{ }<|constrain|>json"+body, header+" json"+body, header+" code"+body, header+body)
	}
	signed := p.mentions("<|channel|>", "<|message|>")
	return family{
		signed: signed,
		usual:  Spelling{Call: calls, First: true},
		others: []Spelling{{Open: messageEnd + messageStart, Call: calls}, {Open: messageStart, Call: calls}},
		syntax: Syntax{
			ReasoningOpen:  "<|channel|>analysis<|message|>",
			ReasoningClose: messageEnd + messageStart,
			AnswerOpen:     "<|channel|>final<|message|>",
			Headers:        headers,
			SingleCall:     true,
			Openers:        bodyEnds,
		},
		closer: words("?<|call|> ?" + messageEnd),
		begin: func(s *scanner) state {
			if s.turn.Prefill != "" && !s.complete {
				return channels{s}.inBody
			}
			return channels{s}.atHeader
		},
		rewrite: func(messages []Message) []Message {
			for i, m := range messages {
				if signed && len(m.Calls) > 0 && m.Reasoning != "" { // the template refuses both beside a call
					messages[i] = textAsReasoning(m)
				}
			}
			return messages
		},
	}
}

const (
	maxHeader    = 2 * maxName
	messageStart = "<|start|>assistant"
	messageEnd   = "<|end|>"
)

var (
	bodyEnds = []string{messageEnd, "<|call|>", "<|return|>", messageStart}

	channelName   = regexp.MustCompile(`<\|channel\|>\s*(\w+)`)
	recipientName = regexp.MustCompile(`(?:^|[\s>])to=([^\s<]+)`)
)

// channels reads harmony messages.
type channels struct{ *scanner }

func (c channels) atHeader() bool {
	layout := c.span(maxSpace, isSpace)
	_, v := c.from(layout).hasAny("<|channel|>", "<|start|>", "<|constrain|>", "<|message|>", messageEnd+"<|", "to=")
	if v != yes {
		return v == no && c.asText()
	}
	header, _, found := strings.Cut(c.in[:min(len(c.in), maxHeader)], "<|message|>")
	switch {
	case found:
		c.take(len(header) + len("<|message|>"))
		return c.open(header)
	case len(c.in) >= maxHeader || c.ended || c.last && c.in[layout] != '<':
		return c.asText()
	}
	return false // flush drops a header that was cut off
}

// asText reads on where a header should stand and none does.
func (c channels) asText() bool {
	c.kind = Content
	if c.in == "" {
		return false
	}
	c.pass(1)
	return c.then(c.inBody)
}

func (c channels) open(header string) bool {
	c.kind = Content
	if m := channelName.FindStringSubmatch(header); m != nil && m[1] == "analysis" {
		c.kind = Reasoning
	}
	if m := recipientName.FindStringSubmatch(header); m != nil && len(c.turn.Tools) > 0 {
		// Other recipients are built-in tools, such as python, unless the client declared them.
		if name, isFunction := strings.CutPrefix(m[1], "functions."); c.startCall(name, "", !isFunction) {
			return c.then(readJSON(c.scanner, false))
		}
	}
	if c.kind == Content && c.turn.Structured {
		return c.then(c.inText)
	}
	return c.then(c.inBody)
}

func (c channels) inBody() bool {
	at, length, v := c.search(bodyEnds...)
	c.pass(at)
	if v != yes {
		return false
	}
	if c.has(messageStart) != yes {
		c.take(length)
	}
	return c.then(c.atHeader)
}
