package chat

import (
	"context"
	"iter"
	"time"

	"verbatim/runtime"
)

// Reply is a request that has been queued. One goroutine reads it, once.
type Reply struct {
	service *Service
	ctx     context.Context
	stream  *runtime.Stream
	choices []*choice
	usage   Usage
	report  *Report
	tokens  []Token  // nil unless they are kept
	kept    *holding // nil unless its reader keeps it
}

// Keep tells that the reader keeps what it reads, which then counts against the bound on all such replies.
func (r *Reply) Keep() { r.kept = r.service.account.newHolding(r.ctx) }

// Choices is the number of choices.
func (r *Reply) Choices() int { return len(r.choices) }

// Usage returns the counts so far. Cached is known once a choice has had an event.
func (r *Reply) Usage() Usage { return r.usage }

// Tokens returns the first prompt and what its first choice has generated so far, if KeepTokens asked for them.
func (r *Reply) Tokens() []Token { return r.tokens }

// Close cancels what is unfinished. Reading the events closes the reply too.
func (r *Reply) Close() {
	r.stream.Close()
	r.report.Usage = r.usage
}

// Events yields the reply as the model writes it. The last event is Done or Failed.
func (r *Reply) Events() iter.Seq[Event] {
	return func(yield func(Event) bool) {
		defer r.Close()
		silence := time.NewTimer(r.service.config.KeepAlive)
		defer silence.Stop()
		var outputs []runtime.Output
		var events []Event
		for {
			select {
			case <-r.stream.Ready():
				outputs = r.stream.Take(outputs)
				events = r.appendEvents(events[:0], outputs)
			case <-silence.C:
				events = append(events[:0], Event{Kind: KeepAlive})
			case <-r.ctx.Done():
				events = append(events[:0], r.failure(r.ctx.Err()))
			case <-r.service.aborted.Done():
				events = append(events[:0], r.failure(ErrShuttingDown))
			}
			for _, event := range events {
				if r.kept != nil && event.Kind != Failed {
					if err := r.kept.add(event.size()); err != nil {
						event = r.failure(err)
					}
				}
				if event.Kind == Done || event.Kind == Failed {
					r.Close() // first, so that a client's next request finds its place in the queue free
					yield(event)
					return
				}
				if !yield(event) {
					return
				}
			}
			if len(events) > 0 {
				silence.Reset(r.service.config.KeepAlive)
			}
		}
	}
}

func (r *Reply) failure(err error) Event {
	r.report.Err = AsError(err)
	return Event{Kind: Failed, Err: r.report.Err}
}

func (r *Reply) appendEvents(events []Event, outputs []runtime.Output) []Event {
	for _, output := range outputs {
		c := r.choices[output.Index]
		if c.finished { // the scheduler had not yet heard of a stop string
			continue
		}
		if output.Finish == runtime.Failed {
			return append(events, r.failure(output.Err))
		}
		if c.firstOfPrompt {
			r.usage.Cached += output.Cached
			c.firstOfPrompt = false
		}
		if !output.InPrompt && output.Token != runtime.NoToken {
			r.report.noteToken()
			if r.tokens != nil && output.Index == 0 {
				r.tokens = append(r.tokens, output.Token)
			}
		}
		events = c.appendEvents(events, output, r.service.config.Vocabulary, &r.usage)
		if c.finished {
			r.stream.Stop(output.Index)
		}
	}
	for _, c := range r.choices {
		if !c.finished {
			return events
		}
	}
	return append(events, Event{Kind: Done, Usage: r.usage})
}
