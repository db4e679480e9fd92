// Package runtime schedules generation on an engine: continuous batching over one KV pool, the prefix cache,
// sampling and speculation.
//
// One goroutine owns the engine. It never waits for a client or a disk, and holds no lock while decoding.
package runtime

import "errors"

// Token is an index into the model's vocabulary.
type Token = int32

// ErrNoRoom is Decode's answer to a batch that does not fit the pool. Nothing has changed.
var ErrNoRoom = errors.New("the KV pool has no room for the batch")

// Engine is a model and its KV pool, which holds one sequence of tokens per slot. Only one goroutine uses it.
//
// Lengths count positions, of which a picture may take fewer than it has tokens.
type Engine interface {
	Shape() Shape
	// IsEnd reports whether a token ends generation.
	IsEnd(Token) bool

	// Decode appends each input to its slot's sequence.
	Decode(batch []Input) error
	// Logits returns the logits of an input of the last batch. They may be changed, until the next Decode.
	Logits(index int) []float32

	// Truncate keeps the first length tokens of a slot: none, or as many as Shape.Rewind allows.
	Truncate(slot, length int)
	// Copy makes an empty slot share the cells of another's first length tokens. Unless the model rewinds
	// anywhere, length is all of them, and Rollback follows.
	Copy(from, to, length int)

	// Save returns all that a slot holds, and Restore puts that into an empty slot.
	Save(slot int) ([]byte, error)
	Restore(slot int, state []byte) error
	// Checkpoint returns the part of a slot that Truncate cannot rewind. Rollback takes a slot that begins
	// with the same tokens back to that point.
	Checkpoint(slot int) ([]byte, error)
	Rollback(slot, length int, checkpoint []byte) error
}

// Input is one token of a batch.
type Input struct {
	Token    Token
	Slot     int
	Position int
	Logits   bool // whether its logits are wanted
}

// Shape holds the fixed properties of an engine.
type Shape struct {
	Cells     int // tokens that the pool holds
	Slots     int
	BatchSize int // the most inputs of one Decode; at least Slots
	PassSize  int // the inputs of a batch that are computed at once; zero for all
	Rewind    Rewind
	// Snapshots is how many drafted tokens a model that never rewinds can drop all the same, right after a batch
	// that held only that sequence.
	Snapshots int
	// SpansPool tells that attention costs as much as the pool's highest used cell, whoever owns the cells.
	SpansPool bool
	// OnDevice tells that saving and restoring cross a bus, with one copy for each run of adjacent cells.
	OnDevice bool
}

// Rewind tells how far a model can drop the end of a sequence.
type Rewind int

// The kinds of Rewind.
const (
	RewindAnywhere  Rewind = iota // full attention
	RewindLastBatch               // sliding windows
	RewindNever                   // recurrent and hybrid models
)
