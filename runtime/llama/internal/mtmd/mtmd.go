//go:build pictures

package mtmd

// #cgo CXXFLAGS: -std=c++17
// #cgo system_engine CPPFLAGS: -DVERBATIM_SYSTEM_ENGINE
// #cgo system_engine LDFLAGS: -lmtmd -lllama -lggml-base
// #include <stdlib.h>
// #include "projector.h"
import "C"

import (
	"errors"
	"runtime/cgo"
	"slices"
	"unsafe"

	"verbatim/internal/picture"
	"verbatim/internal/vision"
)

// Available tells whether this build can open a projector.
const Available = true

// Projector may cut several pictures at once, but encodes only one.
type Projector struct {
	handle *C.struct_projector
	width  int
}

// Open returns nil on failure.
func Open(o Options) *Projector {
	path := C.CString(o.Path)
	defer C.free(unsafe.Pointer(path))
	handle := C.projector_open(path, o.Model, C.struct_projector_options{
		threads: C.int32_t(o.Threads), min_tokens: C.int32_t(o.MinTokens), max_tokens: C.int32_t(o.MaxTokens),
		device: o.Device, kernels: o.Kernels, report: o.Report, log: o.Log,
	})
	if handle == nil {
		return nil
	}
	return &Projector{handle: handle, width: o.Width}
}

// Close frees the projector.
func (p *Projector) Close() { C.projector_close(p.handle) }

// Cut returns nil on failure.
func (p *Projector) Cut(bitmap *picture.Bitmap) vision.Cutting {
	var count C.size_t
	handle := C.projector_cut(p.handle, C.uint32_t(bitmap.Width), C.uint32_t(bitmap.Height), (*C.uint8_t)(&bitmap.RGB[0]), &count)
	if handle == nil {
		return nil
	}
	c := &cutting{projector: p, handle: handle}
	for index := range count {
		c.chunks = append(c.chunks, c.describe(index))
	}
	return c
}

type cutting struct {
	projector *Projector
	handle    *C.struct_mtmd_input_chunks
	chunks    []vision.Chunk
}

func (c *cutting) describe(index C.size_t) vision.Chunk {
	chunk := C.projector_describe(c.projector.handle, c.handle, index)
	if !chunk.is_tile {
		return vision.Chunk{Text: slices.Clone(unsafe.Slice((*int32)(chunk.text), chunk.count))}
	}
	tile := &vision.Tile{Count: int(chunk.count), Span: int(chunk.span), Together: bool(chunk.together)}
	placesFrom := func(start C.int32_t) []vision.Place {
		places := make([]vision.Place, tile.Count)
		C.projector_place(c.handle, index, start, (*C.int32_t)(&places[0][0]))
		return places
	}
	if chunk.spatial && tile.Count > 0 {
		tile.AtZero = placesFrom(0)
		tile.AtOne = placesFrom(1)
	}
	return vision.Chunk{Tile: tile}
}

func (c *cutting) Chunks() []vision.Chunk { return c.chunks }

func (c *cutting) Close() { C.projector_free_cut(c.handle) }

func (c *cutting) Encode(pause func() bool) (encoding vision.Encoding, _ error) {
	handle := cgo.NewHandle(pause)
	defer handle.Delete()
	for index, chunk := range c.chunks {
		if chunk.Tile == nil {
			continue
		}
		rows := C.projector_encode(c.projector.handle, c.handle, C.size_t(index), C.uintptr_t(handle))
		if !pause() {
			return nil, vision.ErrStopped
		}
		if rows == nil {
			return nil, errors.New("the projector failed")
		}
		encoding = append(encoding, slices.Clone(unsafe.Slice((*float32)(rows), chunk.Tile.Count*c.projector.width)))
	}
	return encoding, nil
}

//export verbatimPause
func verbatimPause(handle C.uintptr_t) C.bool {
	return C.bool(cgo.Handle(handle).Value().(func() bool)())
}
