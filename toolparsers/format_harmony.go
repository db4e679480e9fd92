package toolparsers

import (
	"regexp"
	"slices"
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
		calls = append(calls, header+"{ }<|constrain|>{_}json"+body, header+" json"+body, header+" code"+body, header+body)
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
			Openers:        harmonyChannels.bodyEnds(),
		},
		closer:   words("?<|call|> ?" + messageEnd),
		channels: harmonyChannels,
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
	messageStart = "<|start|>assistant"
	messageEnd   = "<|end|>"
)

var harmonyChannels = &channels{
	starts:    []string{"<|start|>", "<|constrain|>", "to="},
	ends:      []string{"<|message|>"},
	closers:   []string{messageEnd, "<|call|>", "<|return|>"},
	openers:   []string{messageStart, "<|channel|>"},
	interpret: readHarmonyHeader,
	unended:   regexp.MustCompile(`^(?:[^{]*functions\.[^{]*|(?:[^{]*<\|channel\|>(?:analysis|commentary|final)|\s*<\|start\|>assistant)\s*)`),
}

var (
	channelName   = regexp.MustCompile(`<\|channel\|>\W*(analysis|commentary|final)`)
	recipientName = regexp.MustCompile(`(?:^|[\s>]|assistant|commentary|analysis)to=\s*([^\s<{]+)|(functions\.[^\s<{]+)`)
)

// readHarmonyHeader takes the last channel and recipient, since a model that writes two has corrected itself.
func readHarmonyHeader(s *scanner, header string) message {
	m := message{kind: Content}
	if found := channelName.FindAllStringSubmatch(header, -1); found != nil && found[len(found)-1][1] == "analysis" {
		m.kind = Reasoning
	}
	for _, found := range recipientName.FindAllStringSubmatch(header, -1) {
		// Other recipients are built-in tools, such as python, unless the client declared them.
		name, isFunction := strings.CutPrefix(found[1]+found[2], "functions.")
		name = declaredWithin(s.names, name)
		if isFunction || slices.Contains(s.names, name) {
			m.call = func() state {
				if !s.startCall(name, "", !isFunction) {
					return nil
				}
				return readJSON(s, false)
			}
		}
	}
	return m
}

// declaredWithin returns the declared name that a model has run together with the header's next word, if any.
func declaredWithin(declared []string, written string) string {
	for _, next := range []string{"", "json", "commentary", "analysis", "code", "?"} {
		if name, cut := strings.CutSuffix(written, next); cut && slices.Contains(declared, name) {
			return name
		}
	}
	return written
}
