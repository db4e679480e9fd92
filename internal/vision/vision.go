// Package vision is what a prompt, the scheduler and a projector know of each other about pictures.
//
// A projector cuts a picture into tiles, with text tokens around them, and encodes each tile as rows of embeddings,
// which the model reads in place of tokens.
package vision

import (
	"crypto/sha256"
	"errors"

	"verbatim/internal/picture"
)

// Key is a hash of a picture's pixels and of the projector that sees it.
type Key [sha256.Size]byte

// Place is a position in the four dimensions of M-RoPE. The first is the one that text has.
type Place [4]int32

// Tile is a part of a picture that is encoded at once.
type Tile struct {
	Count int // of its rows
	Span  int // the positions that it takes, from one to Count
	// Together tells that its rows attend to each other in both directions, and so must be in one batch.
	Together bool
	// AtZero and AtOne are the places of its rows if it begins at those positions, and empty without M-RoPE.
	AtZero, AtOne []Place
}

// Place returns that of a row, in a tile that begins at a position.
func (t *Tile) Place(row, start int) Place {
	if len(t.AtZero) == 0 {
		position := int32(start + row)
		return Place{position, position, position, position}
	}
	place := t.AtZero[row]
	for i := range place {
		place[i] += int32(start) * (t.AtOne[row][i] - place[i])
	}
	return place
}

// Layout is how a picture stands in a prompt. It never changes.
type Layout struct {
	Key    Key
	Tokens []int32
	Tiles  []*Tile
}

// Encoding holds the rows of each of a picture's tiles. It never changes.
type Encoding [][]float32

// Picture is one that a request shows.
type Picture struct {
	*Layout
	// Encode runs on the decoding goroutine. It calls pause at short intervals, at which that may use the model, and
	// fails with ErrStopped once pause returns false.
	Encode func(pause func() bool) (Encoding, error)
}

// ErrStopped is the error of an encoding that is no longer wanted.
var ErrStopped = errors.New("the encoding was stopped")

// Rows are the embeddings of a batch that holds a part of one tile.
type Rows struct {
	Values   []float32
	Places   []Place
	Together bool
}

// Projector is the model that encodes pictures. It is safe for concurrent use.
type Projector interface {
	// Cut resizes and splits a picture. The result must be closed.
	Cut(*picture.Bitmap) (Cutting, error)
}

// Cutting is a picture that is ready to be encoded. It is large.
type Cutting interface {
	Chunks() []Chunk
	Encode(pause func() bool) (Encoding, error)
	Close()
}

// Chunk is a tile or, if that is nil, text.
type Chunk struct {
	Tile *Tile
	Text []int32
}
