package vision

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"verbatim/internal/picture"
)

// knownFiles is how many files a reader remembers the layout of, so that a later turn decodes none again.
const knownFiles = 1024

// Reader turns files into the pictures of prompts. It is safe for concurrent use.
type Reader struct {
	projector Projector
	identity  string
	layouts   *lru.Cache[[sha256.Size]byte, *Layout]
	// turn lets requests decode one picture at a time, in the order of asking.
	turn *semaphore.Weighted
	// latest is kept because it is likely to be encoded next. Any other is cut again, so waiting requests stay small.
	latest atomic.Pointer[cutPicture]
}

type cutPicture struct {
	Cutting
	layout *Layout
}

// NewReader returns a reader that must be closed before the projector. Identity names all that the projector's
// encodings depend on.
func NewReader(projector Projector, identity string) *Reader {
	layouts, _ := lru.New[[sha256.Size]byte, *Layout](knownFiles) // the size is valid
	return &Reader{projector: projector, identity: identity, layouts: layouts, turn: semaphore.NewWeighted(1)}
}

// Close frees what the reader has kept.
func (r *Reader) Close() { r.keep(nil) }

func (r *Reader) keep(cut *cutPicture) {
	if earlier := r.latest.Swap(cut); earlier != nil {
		earlier.Close()
	}
}

// Read finds a file's layout, and encodes nothing. An error is ctx's, or is worded to follow the picture's name.
func (r *Reader) Read(ctx context.Context, file []byte) (*Picture, error) {
	layout, err := r.layoutOf(ctx, file)
	if err != nil {
		return nil, err
	}
	encode := func(pause func() bool) (Encoding, error) { return r.encode(file, layout, pause) }
	return &Picture{Layout: layout, Encode: encode}, nil
}

func (r *Reader) layoutOf(ctx context.Context, file []byte) (*Layout, error) {
	sum := sha256.Sum256(file)
	if layout, known := r.layouts.Get(sum); known {
		return layout, nil
	}
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer r.turn.Release(1)
	cut, err := r.cut(file)
	if err != nil {
		return nil, err
	}
	r.keep(cut)
	r.layouts.Add(sum, cut.layout)
	return cut.layout, nil
}

// cut enlarges a tiny picture until each tile has enough tokens to spell its hash.
func (r *Reader) cut(file []byte) (*cutPicture, error) {
	isShort := func(c Chunk) bool { return c.Tile != nil && c.Tile.Count < minTokens }
	for side := picture.MinSide; side <= 8*picture.MinSide; side *= 2 {
		bitmap, err := picture.Decode(file, side)
		if err != nil {
			return nil, err
		}
		cutting, err := r.projector.Cut(bitmap)
		if err != nil {
			return nil, fmt.Errorf("does not suit the projector: %w", err)
		}
		if !slices.ContainsFunc(cutting.Chunks(), isShort) {
			return &cutPicture{cutting, r.layOut(bitmap, cutting.Chunks())}, nil
		}
		cutting.Close()
	}
	return nil, errors.New("does not suit the projector, which makes too few tokens of it")
}

func (r *Reader) layOut(bitmap *picture.Bitmap, chunks []Chunk) *Layout {
	hash := sha256.New()
	fmt.Fprintln(hash, r.identity, bitmap.Width, bitmap.Height)
	hash.Write(bitmap.RGB)
	layout := &Layout{Key: Key(hash.Sum(nil))}
	for _, chunk := range chunks {
		layout.Tokens = append(layout.Tokens, chunk.Text...)
		if chunk.Tile != nil {
			layout.Tokens = AppendTokens(layout.Tokens, layout.Key, len(layout.Tiles), chunk.Tile)
			layout.Tiles = append(layout.Tiles, chunk.Tile)
		}
	}
	return layout
}

func (r *Reader) encode(file []byte, layout *Layout, pause func() bool) (_ Encoding, err error) {
	cut := r.latest.Load()
	if cut == nil || cut.layout.Key != layout.Key || !r.latest.CompareAndSwap(cut, nil) {
		aside(pause, func() { cut, err = r.cut(file) })
	}
	if err != nil {
		return nil, err
	}
	defer cut.Close()
	return cut.Encode(pause)
}

// aside runs work that cannot pause on another goroutine, and pauses meanwhile.
func aside(pause func() bool, work func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return
		case <-time.After(10 * time.Millisecond):
			pause()
		}
	}
}
