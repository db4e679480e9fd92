package main

import (
	"strings"

	"verbatim/toolparsers"
)

// mark begins a call, which runs to the end of the reply: →NAME {ARGUMENTS}
const mark = "→"

type arrow struct{}

func detectArrow(model toolparsers.Model) bool { return strings.Contains(model.Template, mark) }

func (arrow) Name() string { return "arrow" }

func (arrow) Prepare(c toolparsers.Conversation) toolparsers.Conversation {
	var messages []toolparsers.Message
	for _, tool := range c.Tools {
		messages = append(messages, toolparsers.Message{Role: "system", Content: "You may write " + mark + tool.Name})
	}
	for _, message := range c.Messages {
		for _, call := range message.Calls {
			message.Content += mark + call.Name + " " + call.Arguments
		}
		message.Calls = nil
		messages = append(messages, message)
	}
	return toolparsers.Conversation{Messages: messages}
}

func (arrow) Syntax(toolparsers.Turn) toolparsers.Syntax {
	return toolparsers.Syntax{
		Spelling:   toolparsers.Spelling{Call: []string{mark + "{name} {arguments}"}},
		Openers:    []string{mark},
		SingleCall: true,
	}
}

func (arrow) NewParser(toolparsers.Turn) toolparsers.Parser { return &arrowParser{} }

type arrowParser struct {
	inCall bool
	call   string
}

func (p *arrowParser) Feed(text string) []toolparsers.Delta {
	if p.inCall {
		p.call += text
		return nil
	}
	text, p.call, p.inCall = strings.Cut(text, mark)
	if text == "" {
		return nil
	}
	return []toolparsers.Delta{{Kind: toolparsers.Content, Text: text}}
}

func (p *arrowParser) Flush(ended bool) []toolparsers.Delta {
	if !p.inCall || !ended {
		return nil
	}
	name, arguments, _ := strings.Cut(p.call, " ")
	return []toolparsers.Delta{
		{Kind: toolparsers.CallStart, Text: name, ID: "call_arrow"},
		{Kind: toolparsers.Arguments, Text: arguments},
		{Kind: toolparsers.CallEnd},
	}
}
