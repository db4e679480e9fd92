// Package chat is all that an API dialect can ask of a model: a request goes in, and a stream of events comes
// out. Dialects only translate, so every promise about text, tools and caching holds in each of them.
package chat

import (
	"encoding/json"

	"verbatim/internal/chat/constraint"
	"verbatim/internal/chat/prompt"
	"verbatim/internal/conversation"
)

type (
	// Token is an index into the model's vocabulary.
	Token = int32
	// Message is one turn of a conversation; its role is system, user, assistant or tool.
	Message = conversation.Message
	// Call is a tool call.
	Call = conversation.Call
	// Tool is a function that the model may call.
	Tool = conversation.Tool
	// ToolChoice tells whether the model may, must or must not call a tool.
	ToolChoice = constraint.Choice
)

// The kinds of ToolChoice.
const (
	ToolsAuto     = constraint.Auto
	ToolsNone     = constraint.None
	ToolsRequired = constraint.Required
)

// Limits on one request, well above real use.
const (
	MaxChoices      = 128
	MaxSequences    = 1024 // prompts times choices
	MaxMessages     = 8192
	MaxTools        = 1024
	MaxAlternatives = 20
	MaxStops        = 256
	MaxStopBytes    = 64 << 10 // of all stop strings together
)

// Request asks for replies to a conversation.
type Request struct {
	Messages []Message
	// Images are those whose markers are in Messages. Only a service that Sees takes any.
	Images *conversation.Images
	// InPieces, Prefill and PrefillIfOpen say how Messages are meant; see prompt.Source.
	InPieces, Prefill, PrefillIfOpen bool

	// Preceding are tokens that come before the rendered conversation, such as an earlier reply's Tokens.
	Preceding []Token

	Tools      []Tool
	Unlisted   map[string]bool // tools that stay out of the prompt's list, so that loading one leaves that unchanged
	ToolChoice ToolChoice
	OnlyTool   string // with ToolsRequired: the tool to call
	SingleCall bool

	AnswerFormat

	// Variables go to the template as JSON.
	Variables map[string]json.RawMessage
	Thinking  Thinking

	Generation
}

// Thinking is how much a request wants the model to reason. Its zero value leaves that to the server.
type Thinking struct {
	prompt.Thinking
	// Budget is the most tokens of reasoning. A negative one is no limit.
	Budget *int
}

// Completion asks for continuations of raw prompts. Choice i continues prompt i / Choices.
type Completion struct {
	Prompts []Input
	// Suffix is the text after the gap to fill, for a model with fill-in-the-middle tokens.
	Suffix string
	// Infill asks for that even where Suffix is empty.
	Infill bool
	// Echo makes each choice begin with its prompt, with log probabilities if those are asked for.
	Echo bool
	AnswerFormat
	Generation
}

// AnswerFormat holds an answer to a JSON Schema, a regular expression or one of some texts. Its zero value is free text.
type AnswerFormat struct {
	Schema  json.RawMessage
	Pattern string
	Texts   []string
	// SchemaField is the place of that in the dialect's request, for errors.
	SchemaField string
	// StrictSchema makes a keyword that cannot be enforced an error.
	StrictSchema bool
	// DeclaredKeysOnly forbids the keys that a schema with properties is silent on.
	DeclaredKeysOnly bool
}

// IsSet tells whether the answer is held to anything.
func (f *AnswerFormat) IsSet() bool { return f.Schema != nil || f.Pattern != "" || f.Texts != nil }

// AnyObject is the schema that asks only for JSON.
var AnyObject = json.RawMessage(`{"type":"object"}`)

// Input is a text, or its tokens if those are not nil.
type Input struct {
	Text   string
	Tokens []Token
}

// Generation holds the settings that all kinds of generation share. The dialect checks their ranges.
type Generation struct {
	Choices int // zero means one
	// The limit on a reply is MaxTokens, or else the server's, or else UsualMaxTokens, or else the room that is left.
	MaxTokens, UsualMaxTokens *int
	Stop                      []string
	StopTokens                []Token
	Sampling                  Sampling
	// Logprobs asks for each token's log probability, and for so many of the likeliest Alternatives.
	Logprobs     bool
	Alternatives int
	// KeepTokens asks for the reply's Tokens.
	KeepTokens bool
}

// Sampling holds a request's sampling settings. One that is nil takes the model's default.
type Sampling struct {
	Temperature, TopP, MinP, RepeatPenalty *float32
	TopK, RepeatLastN                      *int
	PresencePenalty, FrequencyPenalty      *float32
	Bias                                   map[Token]float32 // -100 bans a token
	IgnoreEnd                              bool              // bans the tokens that end generation
	Seed                                   *int64
}
