// Package toolparsers knows how each model family writes reasoning and tool calls: how to read them from
// the model's output, how to write earlier ones into its prompt, and what syntax a constraint must enforce.
package toolparsers

import "verbatim/internal/conversation"

type (
	// Tool is a function that a request offers to the model.
	Tool = conversation.Tool
	// Call is one complete tool call.
	Call = conversation.Call
	// Message is one turn of a conversation.
	Message = conversation.Message
	// Conversation is what a chat template renders.
	Conversation = conversation.Conversation
)

// Turn is what a parser knows of the request whose reply it reads.
type Turn struct {
	Conversation        // as the client sent it; without tools, nothing is a call
	Prompt       string // as rendered; its end tells whether reasoning is already open
	// Prefill is the start of the reply, if the client wrote it. Prompt ends with it.
	Prefill string
	// Structured tells that the answer is held to a schema, so that markers inside it are data.
	Structured bool
}

// Kind tells what a Delta holds.
type Kind int

// The kinds of Delta. Arguments and CallEnd belong to the latest CallStart.
const (
	Content   Kind = iota // Text is more of the answer
	Reasoning             // Text is more of the reasoning
	CallStart             // Text is the function's name
	Arguments             // Text is more of the call's JSON arguments
	CallEnd               // the arguments are complete; a call that is cut off has none
)

// Delta is the next piece of a reply.
type Delta struct {
	Kind Kind
	Text string
	ID   string // of a CallStart: the call's id, in the shape that the format needs back
}

// Parser splits one reply into deltas. Joined, they are the same however the text was cut. The returned
// slices are valid until the next call.
type Parser interface {
	// Feed takes the next whole characters of the reply, control tokens spelled out.
	Feed(text string) []Delta
	// Flush releases what is held. Ended is true if the model ended its turn, and false if it was cut off.
	Flush(ended bool) []Delta
}

// Format is one model family's convention, fitted to one model. It is safe for concurrent use.
type Format interface {
	// Name is the format's name in the registry.
	Name() string
	// Prepare rewrites a conversation so that its tools, calls and results reach the prompt through the
	// model's template. It does not change its argument.
	Prepare(Conversation) Conversation
	// NewParser returns a parser for one reply.
	NewParser(Turn) Parser
	// Syntax describes what the reply may look like, for constraints.
	Syntax(Turn) Syntax
}

// Model is what detection can learn about a model.
type Model struct {
	Architecture string
	Template     string // the source of the chat template
	// HasToken reports whether the vocabulary has a control or user-defined token with this text.
	HasToken func(text string) bool
	// Render renders a conversation through the template, generation prompt included.
	Render func(Conversation) (string, error)
	// RenderThinking, if set, is Render with thinking turned on.
	RenderThinking func(Conversation) (string, error)
	// EndTokens are the texts of the tokens that end generation.
	EndTokens []string
}
