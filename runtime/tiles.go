package runtime

import (
	"errors"
	"slices"
	"sort"

	"verbatim/internal/vision"
)

// seer is an engine that reads embeddings in place of a batch's tokens.
type seer interface {
	DecodeRows(batch []Input, rows vision.Rows) error
}

// tile is a part of a picture, at its place in a prompt.
type tile struct {
	*vision.Tile
	picture    *vision.Picture
	index      int // among the picture's tiles
	start, end int
}

// findTiles pairs the runs of tile tokens in a request's prompt with its pictures.
func findTiles(request *Request) (tiles []tile, _ error) {
	errMismatch := errors.New("the prompt's tokens do not fit its pictures, or end with one")
	prompt, at := request.Prompt, 0
	for _, picture := range request.Pictures {
		for index, part := range picture.Tiles {
			gap := slices.IndexFunc(prompt[at:], vision.IsTile)
			if gap < 0 || at+gap+part.Count >= len(prompt) {
				return nil, errMismatch
			}
			tiles = append(tiles, tile{Tile: part, picture: picture, index: index, start: at + gap, end: at + gap + part.Count})
			at += gap + part.Count
		}
	}
	if len(tiles) > 0 && slices.ContainsFunc(prompt[at:], vision.IsTile) {
		return nil, errMismatch
	}
	return tiles, nil
}

// nextTile returns the first that a running sequence's slot does not hold whole, or nil.
func (q *sequence) nextTile() *tile {
	held := len(q.slot.Tokens)
	if i := sort.Search(len(q.tiles), func(i int) bool { return q.tiles[i].end > held }); i < len(q.tiles) {
		return &q.tiles[i]
	}
	return nil
}

// currentTile returns the one that a running sequence reads next, or nil if text comes next.
func (q *sequence) currentTile() *tile {
	if t := q.nextTile(); t != nil && t.start <= len(q.slot.Tokens) {
		return t
	}
	return nil
}

// awaited returns the picture that must be encoded before a running sequence can go on, or nil.
func (q *sequence) awaited() *vision.Picture {
	if t := q.currentTile(); t != nil && (q.encoding == nil || q.encodingKey != t.picture.Key) {
		return t.picture
	}
	return nil
}

// rows returns the embeddings of a part that lies in a tile.
func (p part) rows(t *tile) vision.Rows {
	all := p.encoding[t.index]
	width, first := len(all)/t.Count, p.start-t.start
	rows := vision.Rows{Values: all[first*width : (first+p.count)*width], Together: t.Together}
	position := p.slot.position(t.start)
	for i := range p.count {
		rows.Places = append(rows.Places, t.Place(first+i, position))
	}
	return rows
}

// tilePart returns a chunk of a tile to be the next batch, which then holds nothing else. Such batches take turns
// with those of text. It returns false if there is no chunk, or one that cannot be split lacks room.
func (s *Scheduler) tilePart(decoders int) (part, bool) {
	if s.readTile && slices.ContainsFunc(s.running, func(q *sequence) bool { return q.currentTile() == nil }) {
		return part{}, false
	}
	for _, q := range s.running {
		t := q.currentTile()
		if t == nil || q.awaited() != nil {
			continue
		}
		count := q.maxChunk()
		if !t.Together {
			count = min(count, s.rowLimit(decoders))
		}
		s.cache.makeRoom(count)
		if count <= s.cache.free() {
			return part{sequence: q, count: count}, true
		}
	}
	return part{}, false
}
