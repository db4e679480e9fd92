package chat

import (
	"strings"
	"unsafe"
)

// Kind tells what an Event holds.
type Kind int

// The kinds of Event. Arguments and CallEnd belong to the choice's latest CallStart. Each choice ends with one
// Finished, unless the reply fails; the reply ends with exactly one Done or Failed.
const (
	Content   Kind = iota // Text is more of the answer; it is empty if the event only carries Logprobs
	Reasoning             // Text is more of the reasoning
	CallStart             // Text is the function's name, and CallID is set
	Arguments             // Text is more of the call's JSON arguments
	CallEnd               // the call is complete; one that is cut off has no CallEnd
	Finished              // Finish is set, and Text is the stop string, if one ended the choice
	KeepAlive             // there has been no event for a while
	Done                  // Usage is set
	Failed                // Err is set
)

// Finish tells why a choice ended.
type Finish int

// The kinds of Finish.
const (
	EndOfTurn Finish = iota
	StopString
	Length    // the token limit, or an end in the middle of a call
	ToolCalls // the choice holds calls, all complete
)

// Event is the next piece of a reply. Its text is whole characters.
type Event struct {
	Kind   Kind
	Choice int
	Text   string
	Call   int // the index of the call within its choice
	CallID string
	// Logprobs are those of the choice's tokens since its last event that had any.
	Logprobs []Logprob
	Finish   Finish
	Usage    Usage
	Err      *Error
}

// Logprob is a token and its log probability under the model itself, before sampling settings.
type Logprob struct {
	Bytes        string // raw, so not always whole characters
	Logprob      float32
	Unscored     bool // the first token of an echoed prompt, which nothing predicts
	Alternatives []Alternative
}

// Alternative is a token that might have stood in another's place.
type Alternative struct {
	Bytes   string
	Logprob float32
}

// size returns about the memory that it takes to keep what an event adds, with the slack of growing slices.
func (e *Event) size() int {
	size := 2 * (len(e.Text) + len(e.Logprobs)*int(unsafe.Sizeof(Logprob{})))
	for _, logprob := range e.Logprobs {
		size += len(logprob.Alternatives) * int(unsafe.Sizeof(Alternative{}))
	}
	return size
}

// Usage counts tokens. Each prompt counts once, however many choices it has.
type Usage struct {
	Prompt     int // cached ones included
	Cached     int
	Completion int // reasoning included
	Reasoning  int
}

// Result is a whole reply.
type Result struct {
	Choices []Choice
	Usage   Usage
}

// Choice is one whole choice.
type Choice struct {
	Content, Reasoning string
	Calls              []Call
	Logprobs           []Logprob
	Finish             Finish
	Stop               string
}

// Collect reads a reply to its end. A whole reply is the stream, collected: there is no second path.
func (r *Reply) Collect() (*Result, error) {
	r.Keep()
	result := &Result{Choices: make([]Choice, r.Choices())}
	texts := make([]struct{ content, reasoning, arguments strings.Builder }, r.Choices())
	for event := range r.Events() {
		choice := &result.Choices[event.Choice]
		text := &texts[event.Choice]
		choice.Logprobs = append(choice.Logprobs, event.Logprobs...)
		switch event.Kind {
		case Content:
			text.content.WriteString(event.Text)
		case Reasoning:
			text.reasoning.WriteString(event.Text)
		case CallStart:
			choice.Calls = append(choice.Calls, Call{ID: event.CallID, Name: event.Text})
			text.arguments.Reset()
		case Arguments:
			text.arguments.WriteString(event.Text)
			choice.Calls[event.Call].Arguments = text.arguments.String()
		case Finished:
			choice.Content = text.content.String()
			choice.Reasoning = text.reasoning.String()
			choice.Finish, choice.Stop = event.Finish, event.Text
		case Done:
			result.Usage = event.Usage
		case Failed:
			return nil, event.Err
		}
	}
	return result, nil
}
