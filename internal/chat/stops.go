package chat

import (
	"strings"

	"verbatim/tokenizer"
	"verbatim/toolparsers"
)

// stoppingParser ends a reply at its first stop string. Reasoning and markup cannot hold one: until a call begins,
// only the answer's text is searched. From there on all is, so that a client can stop at a call's closing marker.
type stoppingParser struct {
	parser toolparsers.Parser
	stops  *tokenizer.Stops // nil if there are none
	inCall bool
	stop   string // once one is found
	deltas []toolparsers.Delta
}

func newStoppingParser(parser toolparsers.Parser, stops []string) *stoppingParser {
	p := &stoppingParser{parser: parser}
	if len(stops) > 0 {
		p.stops = tokenizer.NewStops(stops)
	}
	return p
}

// feed takes whole characters. The deltas are valid until the next call.
func (p *stoppingParser) feed(text string) []toolparsers.Delta {
	if text == "" {
		return nil
	}
	if p.stops == nil {
		return p.parser.Feed(text)
	}
	p.deltas = p.deltas[:0]
	// One character at a time, so that where a call begins does not depend on how the text is cut.
	for character := range strings.SplitSeq(text, "") {
		if p.stop != "" {
			break
		}
		if !p.inCall {
			p.search(p.parser.Feed(character))
			continue
		}
		character, p.stop = p.stops.Feed(character)
		p.add(p.parser.Feed(character)...)
	}
	return p.deltas
}

// search passes deltas on, up to a stop string in the answer's text.
func (p *stoppingParser) search(deltas []toolparsers.Delta) {
	for _, delta := range deltas {
		switch {
		case p.stop != "":
			return
		case p.inCall:
		case delta.Kind == toolparsers.Content:
			delta.Text, p.stop = p.stops.Feed(delta.Text)
		default: // no stop string spans other parts of the reply
			p.add(toolparsers.Delta{Kind: toolparsers.Content, Text: p.stops.Flush()})
			p.inCall = delta.Kind == toolparsers.CallStart
		}
		p.add(delta)
	}
}

// add joins adjacent text of one kind.
func (p *stoppingParser) add(deltas ...toolparsers.Delta) {
	for _, delta := range deltas {
		last := len(p.deltas) - 1
		switch {
		case delta.Kind == toolparsers.CallStart || delta.Kind == toolparsers.CallEnd:
			p.deltas = append(p.deltas, delta)
		case delta.Text == "":
		case last >= 0 && p.deltas[last].Kind == delta.Kind:
			p.deltas[last].Text += delta.Text
		default:
			p.deltas = append(p.deltas, delta)
		}
	}
}

// flush releases what is held. Ended is true unless the reply was cut off.
func (p *stoppingParser) flush(ended bool) []toolparsers.Delta {
	if p.stops == nil {
		return p.parser.Flush(ended)
	}
	p.deltas = p.deltas[:0]
	switch {
	case p.inCall:
		p.add(p.parser.Feed(p.stops.Flush())...)
		p.add(p.parser.Flush(ended)...)
	case p.stop == "":
		p.search(p.parser.Flush(ended))
		p.add(toolparsers.Delta{Kind: toolparsers.Content, Text: p.stops.Flush()})
	}
	return p.deltas
}
