package wire

import "verbatim/internal/chat"

// Pieces lists the parts of a conversation in the client's order, for a request that is InPieces.
type Pieces []chat.Message

// System adds instructions.
func (p *Pieces) System(text string) { *p = append(*p, chat.Message{Role: "system", Content: text}) }

// User adds what the user said.
func (p *Pieces) User(text string) { *p = append(*p, chat.Message{Role: "user", Content: text}) }

// Assistant adds a part of a reply.
func (p *Pieces) Assistant(piece chat.Message) {
	piece.Role = "assistant"
	*p = append(*p, piece)
}

// Result adds a tool's answer.
func (p *Pieces) Result(callID, text string) {
	*p = append(*p, chat.Message{Role: "tool", CallID: callID, Content: text})
}
