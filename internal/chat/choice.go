package chat

import (
	"verbatim/runtime"
	"verbatim/tokenizer"
	"verbatim/toolparsers"
)

// choice turns one sequence's tokens into events: bytes, then characters, then stop strings, then the parser.
type choice struct {
	index         int
	firstOfPrompt bool // until its cached tokens are counted
	finished      bool

	// begin sets echo, stops and parser at the first output. Each can be as large as the request, so only
	// choices that are running have them.
	begin      func(*choice)
	echo       *Event // until it is sent
	characters tokenizer.Stream
	stops      *tokenizer.Stops
	parser     toolparsers.Parser

	logprobs   []Logprob // not yet sent
	unassigned int       // tokens since the last delta
	calls      int
	inCall     bool
	brokenCall bool
}

var kinds = map[toolparsers.Kind]Kind{
	toolparsers.Content: Content, toolparsers.Reasoning: Reasoning,
	toolparsers.CallStart: CallStart, toolparsers.Arguments: Arguments, toolparsers.CallEnd: CallEnd,
}

func (c *choice) appendEvents(events []Event, output runtime.Output, vocabulary tokenizer.Vocabulary, usage *Usage) []Event {
	if c.begin != nil {
		c.begin(c)
		c.begin = nil
	}
	if output.InPrompt {
		c.echo.Logprobs = append(c.echo.Logprobs, logprobOf(output, vocabulary))
		return events
	}
	if c.echo != nil {
		c.echo.Choice = c.index
		events = append(events, *c.echo)
		c.echo = nil
	}
	if output.Token != runtime.NoToken {
		usage.Completion++
		c.unassigned++
	}
	var stop string
	if output.Token != runtime.NoToken && output.Finish != runtime.Ended {
		if output.Scores != nil {
			c.logprobs = append(c.logprobs, logprobOf(output, vocabulary))
		}
		var text string
		text, stop = c.stops.Feed(c.characters.Feed(vocabulary.Piece(output.Token)))
		if text != "" {
			events = c.appendDeltas(events, c.parser.Feed(text), usage)
		}
	}
	switch {
	case stop != "":
		return c.finish(events, StopString, stop, usage)
	case output.Finish == runtime.Ended:
		return c.finish(events, EndOfTurn, "", usage)
	case output.Finish == runtime.Limit:
		return c.finish(events, Length, "", usage)
	}
	return events
}

func (c *choice) appendDeltas(events []Event, deltas []toolparsers.Delta, usage *Usage) []Event {
	for _, delta := range deltas {
		event := Event{Kind: kinds[delta.Kind], Choice: c.index, Text: delta.Text, CallID: delta.ID}
		switch event.Kind {
		case Reasoning:
			usage.Reasoning += c.unassigned
		case CallStart:
			c.calls++
			c.brokenCall = c.brokenCall || c.inCall
			c.inCall = true
		case CallEnd:
			c.inCall = false
		}
		if event.Kind != CallEnd { // which most dialects do not send
			event.Logprobs, c.logprobs = c.logprobs, nil
		}
		event.Call = max(0, c.calls-1)
		c.unassigned = 0
		events = append(events, event)
	}
	return events
}

// finish releases all that is held, but for an unfinished character.
func (c *choice) finish(events []Event, finish Finish, stop string, usage *Usage) []Event {
	if held := c.stops.Flush(); held != "" {
		events = c.appendDeltas(events, c.parser.Feed(held), usage)
	}
	events = c.appendDeltas(events, c.parser.Flush(finish != Length), usage)
	if len(c.logprobs) > 0 {
		events = append(events, Event{Kind: Content, Choice: c.index, Logprobs: c.logprobs})
	}
	switch {
	case c.inCall || c.brokenCall: // a client would run half a call
		finish = Length
	case c.calls > 0 && finish != Length:
		finish = ToolCalls
	}
	c.finished, c.stops, c.parser = true, nil, nil
	return append(events, Event{Kind: Finished, Choice: c.index, Finish: finish, Text: stop})
}

func logprobOf(output runtime.Output, vocabulary tokenizer.Vocabulary) Logprob {
	logprob := Logprob{Bytes: vocabulary.Piece(output.Token), Logprob: output.Scores.Logprob}
	for _, other := range output.Scores.Alternatives {
		logprob.Alternatives = append(logprob.Alternatives, Logprob{Bytes: vocabulary.Piece(other.Token), Logprob: other.Logprob})
	}
	return logprob
}
