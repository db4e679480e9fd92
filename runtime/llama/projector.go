package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"verbatim/internal/picture"
	"verbatim/internal/vision"
	"verbatim/runtime/llama/internal/mtmd"
)

// ProjectorOptions say how a projector is loaded.
type ProjectorOptions struct {
	Path string
	// OnCPU keeps it off the model's main GPU.
	OnCPU bool
	// MinTokens and MaxTokens bound a picture where the projector has a choice. Zero leaves its own bound.
	MinTokens, MaxTokens int
}

// Projector encodes pictures for a context. Only the server can use it.
type Projector struct {
	library *mtmd.Projector
	context *Context
	options ProjectorOptions
	arrays  cArrays
}

// NewProjector loads a projector's GGUF file. It must be closed before the context.
func (c *Context) NewProjector(options ProjectorOptions) (*Projector, error) {
	if !mtmd.Available {
		return nil, errors.New("this build reads no pictures: build it with make, against a llama.cpp that has libmtmd")
	}
	p, err := c.openProjector(options)
	if errors.Is(err, errLargeTile) { // most projectors can make smaller ones
		options.MaxTokens = c.shape.PassSize
		options.MinTokens = min(options.MinTokens, options.MaxTokens)
		return c.openProjector(options)
	}
	return p, err
}

var errLargeTile = errors.New("the model must read a picture in one batch")

func (c *Context) openProjector(options ProjectorOptions) (*Projector, error) {
	m := c.model
	p := &Projector{context: c, options: options}
	settings := mtmd.Options{
		Path: options.Path, Model: unsafe.Pointer(m.handle), Width: m.inputWidth(), Threads: c.threads.full,
		MinTokens: options.MinTokens, MaxTokens: options.MaxTokens, Log: C.shim_log_callback(),
	}
	if m.onGPU() && !options.OnCPU {
		settings.Device = unsafe.Pointer(m.options.GPUs[m.options.MainGPU].handle)
	} else if m.UsesKernels() {
		settings.Kernels = m.kernels.Callback
		settings.Report = unsafe.Pointer(m.newReport(&p.arrays))
	}
	takeLog()
	if p.library = mtmd.Open(settings); p.library == nil {
		p.arrays.free()
		return nil, failure("the engine cannot load the projector " + options.Path)
	}
	if err := p.try(); err != nil {
		p.Close()
		return nil, fmt.Errorf("the projector %s does not suit: %w", options.Path, err)
	}
	return p, nil
}

// try cuts a small picture and, if its tiles must fit a batch, a large one.
func (p *Projector) try() error {
	for _, side := range []int{256, 2048} {
		cut, err := p.Cut(&picture.Bitmap{Width: side, Height: side, RGB: make([]byte, 3*side*side)})
		if err != nil {
			return err
		}
		together := slices.ContainsFunc(cut.Chunks(), func(c vision.Chunk) bool { return c.Tile != nil && c.Tile.Together })
		cut.Close()
		if !together {
			break
		}
	}
	return nil
}

// Options returns those that hold, which may bound pictures further than was asked.
func (p *Projector) Options() ProjectorOptions { return p.options }

// Close frees the projector.
func (p *Projector) Close() {
	p.library.Close()
	p.arrays.free()
}

// Cut implements vision.Projector.
func (p *Projector) Cut(bitmap *picture.Bitmap) (vision.Cutting, error) {
	cut := p.library.Cut(bitmap)
	if cut == nil {
		return nil, failure("it cannot be cut into tiles")
	}
	for _, chunk := range cut.Chunks() {
		if err := p.check(chunk); err != nil {
			cut.Close()
			return nil, err
		}
	}
	return cutting{cut, p.context.threads}, nil
}

// check refuses what the engine would only assert.
func (p *Projector) check(chunk vision.Chunk) error {
	isUnknown := func(token int32) bool { return !p.context.model.vocabulary.Has(token) }
	switch tile := chunk.Tile; {
	case slices.ContainsFunc(chunk.Text, isUnknown):
		return errors.New("the model lacks a token that marks pictures")
	case tile == nil:
	case tile.Span < 1 || tile.Span > tile.Count:
		return fmt.Errorf("a tile of %d tokens takes %d positions", tile.Count, tile.Span)
	case tile.Together && tile.Count > p.context.shape.PassSize:
		return fmt.Errorf("%w, so --batch-size, --ubatch-size and --ctx-size must be at least %d", errLargeTile, tile.Count)
	}
	return nil
}

// cutting keeps the context's threads from spinning beside the projector's.
type cutting struct {
	vision.Cutting
	threads *threadpools
}

func (c cutting) Encode(pause func() bool) (vision.Encoding, error) {
	c.threads.pause()
	encoding, err := c.Cutting.Encode(func() bool {
		defer c.threads.pause()
		return pause()
	})
	if err != nil && !errors.Is(err, vision.ErrStopped) {
		err = failure(err.Error())
	}
	return encoding, err
}
