package chat

import (
	"slices"

	"verbatim/runtime"
	"verbatim/tokenizer"
	"verbatim/toolparsers"
)

// choice turns one sequence's tokens into events: bytes, then characters, then the parser with its stop strings.
type choice struct {
	index         int
	firstOfPrompt bool // until its cached tokens are counted
	finished      bool
	stopTokens    []Token

	// begin sets echo and parser at the first output. Each can be as large as the request, so only
	// choices that are running have them.
	begin      func(*choice)
	echo       *Event // until it is sent
	characters tokenizer.Stream
	parser     *stoppingParser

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
	if slices.Contains(c.stopTokens, output.Token) {
		output.Finish = runtime.Ended
	}
	if output.Token != runtime.NoToken {
		usage.Completion++
		c.unassigned++
	}
	if output.Token != runtime.NoToken && output.Finish != runtime.Ended {
		if output.Scores != nil {
			c.logprobs = append(c.logprobs, logprobOf(output, vocabulary))
		}
		events = c.appendDeltas(events, c.parser.feed(c.characters.Feed(vocabulary.Piece(output.Token))), usage)
	}
	switch {
	case c.parser.stop != "":
		return c.finish(events, StopString, usage)
	case output.Finish == runtime.Ended:
		return c.finish(events, EndOfTurn, usage)
	case output.Finish == runtime.Limit:
		return c.finish(events, Length, usage)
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
func (c *choice) finish(events []Event, finish Finish, usage *Usage) []Event {
	events = c.appendDeltas(events, c.parser.flush(finish != Length), usage)
	stop := c.parser.stop
	if stop != "" { // it may have been in text that the parser held
		finish = StopString
	}
	if len(c.logprobs) > 0 {
		events = append(events, Event{Kind: Content, Choice: c.index, Logprobs: c.logprobs})
	}
	switch {
	case c.inCall || c.brokenCall: // a client would run half a call
		finish = Length
	case c.calls > 0 && finish != Length:
		finish = ToolCalls
	}
	c.finished, c.parser = true, nil
	return append(events, Event{Kind: Finished, Choice: c.index, Finish: finish, Text: stop})
}

func logprobOf(output runtime.Output, vocabulary tokenizer.Vocabulary) Logprob {
	logprob := Logprob{Bytes: vocabulary.Piece(output.Token), Logprob: output.Scores.Logprob}
	logprob.Alternatives = make([]Alternative, len(output.Scores.Alternatives))
	for i, other := range output.Scores.Alternatives {
		logprob.Alternatives[i] = Alternative{vocabulary.Piece(other.Token), other.Logprob}
	}
	return logprob
}
