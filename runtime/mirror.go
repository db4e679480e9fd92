package runtime

import (
	"slices"

	"verbatim/runtime/internal/draft"
)

// mirror is the draft model's slot for one of the pool's. It holds a sequence's first token, on which attention
// rests, and its recent text. So a long prompt costs the draft model little, and a picture nothing.
type mirror struct {
	engine Engine
	id     int
	tokens []Token
	// A model that cannot rewind returns to a checkpoint from before its drafts.
	checkpoint   []byte
	checkpointAt int
}

// follow drops what does not belong to a sequence, and returns the tokens that are then missing, at least one.
func (m *mirror) follow(q *sequence) []Token {
	shape := m.engine.Shape()
	// The window moves by half its length at a time, since all of it must then be read again.
	half := max(1, (shape.Cells/shape.Slots-draft.MaxTokens)/2)
	start := max(1, (len(q.tokens)/half-1)*half)
	if len(q.tiles) > 0 {
		start = max(start, q.tiles[len(q.tiles)-1].end)
	}
	wanted := q.tokens[start:]
	if len(q.tiles) == 0 || q.tiles[0].start > 0 {
		wanted = slices.Concat(q.tokens[:1], wanted)
	}
	same := 0
	for same < min(len(m.tokens), len(wanted)-1) && m.tokens[same] == wanted[same] {
		same++
	}
	m.rewind(same)
	return wanted[len(m.tokens):]
}

// rewind keeps at most so many tokens.
func (m *mirror) rewind(length int) {
	switch {
	case length == len(m.tokens):
	case m.engine.Shape().Rewind == RewindAnywhere:
		m.engine.Truncate(m.id, length)
		m.tokens = m.tokens[:length]
	case m.checkpoint != nil && m.checkpointAt <= length && m.engine.Rollback(m.id, m.checkpointAt, m.checkpoint) == nil:
		m.tokens = m.tokens[:m.checkpointAt]
	default:
		m.clear()
	}
}

func (m *mirror) clear() {
	m.engine.Truncate(m.id, 0)
	m.tokens = m.tokens[:0]
	m.checkpoint = nil
}

// settle marks that only drafts follow. A failure costs reading the window again.
func (m *mirror) settle() {
	if m.engine.Shape().Rewind == RewindAnywhere {
		return
	}
	if state, err := m.engine.Checkpoint(m.id); err == nil {
		m.checkpoint, m.checkpointAt = state, len(m.tokens)
	}
}

// appendInputs books tokens as read, and asks for the logits of the last.
func (m *mirror) appendInputs(batch []Input, tokens ...Token) []Input {
	for i, token := range tokens {
		batch = append(batch, Input{Token: token, Slot: m.id, Position: len(m.tokens), Logits: i == len(tokens)-1})
		m.tokens = append(m.tokens, token)
	}
	return batch
}
