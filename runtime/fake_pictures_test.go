package runtime

import (
	"slices"
	"time"

	"verbatim/internal/vision"
)

// A fake picture takes so many operations to encode, each of so long.
const (
	encodingOperations = 60
	operationTime      = 30 * time.Millisecond
)

func positions(tokens []Token) int { return len(tokens) - vision.Lag(tokens) }

// lengthAt returns how many of a slot's tokens lie before a position, which must not be inside a tile.
func (e *fakeEngine) lengthAt(slot, position int) int {
	tokens := e.tokens(slot)
	length, taken := 0, 0
	for length < len(tokens) && taken+positions(tokens[length:length+1]) <= position {
		taken += positions(tokens[length : length+1])
		length++
	}
	e.require(taken == position && !vision.IsInside(tokens, length), "a length inside a tile, or beyond the end")
	return length
}

// rowOf is the fake embedding of a tile's token, one number wide.
func rowOf(token Token) float32 { return float32(token & 0xffff) }

// DecodeRows expects the places that newPicture gives: a row's time is its tile's start, and its column its index.
func (e *fakeEngine) DecodeRows(batch []Input, rows vision.Rows) error {
	e.require(len(rows.Values) == len(batch) && len(rows.Places) == len(batch), "the number of rows")
	tokens := e.tokens(batch[0].Slot)
	held := len(tokens)
	for _, input := range batch {
		tokens = append(tokens, input.Token)
	}
	start := vision.WholeTiles(tokens, tokens, held)
	e.require(!rows.Together || start == held, "a part of a tile that must be read at once")
	for i, input := range batch {
		e.require(input.Slot == batch[0].Slot && rows.Values[i] == rowOf(input.Token), "another tile's rows")
		e.require(rows.Places[i] == vision.Place{int32(positions(tokens[:start])), int32(held + i - start)}, "place")
	}
	return e.read(batch)
}

// newPicture returns one of so many tiles, which take fewer positions than tokens and have text between them.
func (e *fakeEngine) newPicture(id byte, tiles int, together bool) *vision.Picture {
	layout := &vision.Layout{Key: vision.Key{id}}
	var encoding vision.Encoding
	for index := range tiles {
		tile := &vision.Tile{Count: 6 + int(id)%3, Span: 3, Together: together}
		layout.Tokens = vision.AppendTokens(append(layout.Tokens, make([]Token, id%2)...), layout.Key, index, tile)
		var rows []float32
		for row, token := range layout.Tokens[len(layout.Tokens)-tile.Count:] {
			tile.AtZero = append(tile.AtZero, vision.Place{0, int32(row)})
			tile.AtOne = append(tile.AtOne, vision.Place{1, int32(row)})
			rows = append(rows, rowOf(token))
		}
		layout.Tiles = append(layout.Tiles, tile)
		encoding = append(encoding, rows)
	}
	return &vision.Picture{Layout: layout, Encode: func(pause func() bool) (vision.Encoding, error) {
		for range encodingOperations {
			e.clock = e.clock.Add(operationTime)
			if !pause() {
				return nil, vision.ErrStopped
			}
		}
		return slices.Clone(encoding), nil
	}}
}
