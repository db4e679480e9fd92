// Package conversation holds what a client sends to a model, in the one form that every dialect translates to.
package conversation

import "encoding/json"

// Tool is a function that a request offers to the model.
type Tool struct {
	Name        string
	Description string
	Parameters  json.RawMessage // a JSON Schema object, never empty
	Strict      bool
	// Definition is the tool as templates expect it, {"type": "function", "function": {...}}, in the
	// client's key order.
	Definition json.RawMessage
}

// Call is one complete tool call.
type Call struct {
	ID        string
	Name      string
	Arguments string // JSON text; in a history it may be empty or invalid
}

// Message is one turn of a conversation.
type Message struct {
	Role      string // system, user, assistant or tool, until a format rewrites it
	Content   string
	Reasoning string
	Calls     []Call
	CallID    string // the call that a tool message answers
	Name      string // the speaker, or the tool that answered
	// Fields are set on the template's message last, so that a format can add a field or replace one.
	Fields map[string]json.RawMessage
}

// Conversation is what a chat template renders.
type Conversation struct {
	Messages []Message
	Tools    []Tool
}
