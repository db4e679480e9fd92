package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"verbatim/internal/flash"
	"verbatim/internal/vision"
	"verbatim/runtime"
)

// ContextOptions size a context.
type ContextOptions struct {
	Cells     int
	Slots     int // at most 255
	BatchSize int
	PassSize  int // the tokens of a batch that are computed at once; zero for all
	Threads   int
	// KeyType and ValueType are among f32, f16, bf16, q8_0 and q4_0; empty means f16.
	KeyType, ValueType string
	// FlashAttention turns it on. PreferFlash does so only where it is faster, or needed by a quantized ValueType.
	FlashAttention, PreferFlash bool
	// Snapshots asks a recurrent model to keep its state after each of so many drafted tokens; see runtime.Shape.
	// Each takes as much memory as the state itself.
	Snapshots int
	// Pooling is mean, cls, last or rank for an Embedder; empty means the file's.
	Pooling string

	threads *threadpools // those of another context, to share
}

// Context generates text. It implements runtime.Engine, and only one goroutine may use it at a time.
type Context struct {
	session
	memory *C.struct_llama_memory_i
	shape  runtime.Shape
}

// NewContext makes a KV pool for a generative model. It has decoded a batch by the time that it returns, so a GPU
// that cannot run the engine's code fails here and not at the first request.
func (m *Model) NewContext(options ContextOptions) (*Context, error) {
	if err := m.checkGenerative(); err != nil {
		return nil, err
	}
	var err error
	if options.FlashAttention, err = m.DecideFlash(options); err != nil {
		return nil, err
	}
	m.tryKernels(options, false)
	c, err := m.newContext(options)
	if err != nil || m.options.DryRun {
		return c, err
	}
	if c.shape.Rewind, err = c.warmUp(); err != nil {
		c.Close()
		return nil, fmt.Errorf("the model loads, but does not run: %w", err)
	}
	c.shape.OnDevice = slices.ContainsFunc(m.options.GPUs, func(gpu Device) bool { return !gpu.isMetal() })
	// Flash attention skips the cells that the mask hides, except for CUDA's.
	c.shape.SpansPool = (!c.flash || c.shape.OnDevice) && !bool(C.llama_model_is_recurrent(m.handle))
	return c, nil
}

// DecideFlash reports whether NewContext would use flash attention. A dry run answers for the model that it stands
// for, but assumes that our kernel fits that model's attention.
func (m *Model) DecideFlash(options ContextOptions) (bool, error) {
	return m.decideFlash(options, func() bool { return m.ownKernelFits(options) })
}

func (m *Model) decideFlash(options ContextOptions, ownKernelFits func() bool) (bool, error) {
	facts := flash.Facts{Setting: flash.Off, KeyType: options.KeyType, ValueType: options.ValueType, OwnKernelFits: ownKernelFits}
	if options.FlashAttention {
		facts.Setting = flash.On
	} else if options.PreferFlash {
		facts.Setting = flash.Auto
	}
	if m.onGPU() {
		facts.GPUHasIt = func() (bool, error) { return m.gpuHasFlash(options) }
	}
	return flash.Decide(facts)
}

// gpuHasFlash makes a small context, since only then does the engine find out.
func (m *Model) gpuHasFlash(options ContextOptions) (bool, error) {
	params, err := m.contextParams(ContextOptions{
		Cells: 256, Slots: 1, BatchSize: 8, Threads: 1, KeyType: options.KeyType, ValueType: options.ValueType, FlashAttention: true,
	})
	if err != nil {
		return false, err
	}
	trial, err := m.newSession(params)
	if err != nil && needsFlash.MatchString(err.Error()) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer trial.Close()
	return trial.flash, nil
}

func (m *Model) newContext(options ContextOptions) (*Context, error) {
	shape := runtime.Shape{Cells: options.Cells, Slots: options.Slots}
	if C.llama_model_n_swa(m.handle) > 0 {
		options.Slots++ // the scratch slot of Checkpoint
	}
	// The engine cuts the batch size to the context's, and asserts that a pass holds a token of each slot.
	options.Cells = max(options.Cells, options.Slots, warmUpTokens)
	options.BatchSize = min(max(options.BatchSize, options.Slots), options.Cells)
	if options.PassSize > 0 {
		options.PassSize = max(options.PassSize, options.Slots)
	}
	params, err := m.contextParams(options)
	if err != nil {
		return nil, err
	}
	shape.BatchSize = options.BatchSize
	shape.PassSize = int(params.n_ubatch)
	// The engine asserts that a pass has room beyond a token and its drafts.
	snapshots := max(0, min(options.Snapshots, shape.PassSize-2))
	session, err := m.newSession(C.compat_with_snapshots(params, C.uint32_t(snapshots)))
	if err != nil {
		return nil, err
	}
	if options.threads != nil {
		session.threads = options.threads
		session.threads.users++
	}
	shape.Snapshots = int(C.compat_snapshots(session.handle))
	c := &Context{session: session, memory: C.llama_get_memory(session.handle), shape: shape}
	if c.memory == nil {
		c.Close()
		return nil, errors.New("the model cannot generate text")
	}
	return c, nil
}

// warmUpTokens is the fewest of which one can be dropped while one stays.
const warmUpTokens = 2

// warmUp decodes into the first slot, and sees on that sequence how far the model can rewind.
func (c *Context) warmUp() (runtime.Rewind, error) {
	defer c.Truncate(0, 0)
	emptyPart := c.stateSize(0, partial)
	for position := range warmUpTokens {
		if err := c.decode([]runtime.Input{{Position: position, Logits: true}}, vision.Rows{}); err != nil {
			return 0, err
		}
	}
	part := c.stateSize(0, partial)
	switch {
	case !bool(C.llama_memory_seq_rm(c.memory, 0, warmUpTokens-1, -1)), c.shape.Snapshots > 0,
		bool(C.llama_model_is_recurrent(c.model.handle) || C.llama_model_is_hybrid(c.model.handle)):
		return runtime.RewindNever, nil
	// A model may name a window and still keep one full cache, whose partial state is then nothing or all.
	case part > emptyPart && c.stateSize(0, partial) < c.stateSize(0, whole):
		return runtime.RewindLastBatch, nil
	default:
		return runtime.RewindAnywhere, nil
	}
}

// Shape returns the context's fixed properties.
func (c *Context) Shape() runtime.Shape { return c.shape }

// IsEnd reports whether a token ends generation.
func (c *Context) IsEnd(token runtime.Token) bool { return c.model.vocabulary.IsEnd(token) }

// Decode appends each input to its slot's sequence.
func (c *Context) Decode(batch []runtime.Input) error { return c.decode(batch, vision.Rows{}) }

// DecodeRows is Decode for the embeddings of a picture, which only the server can make.
func (c *Context) DecodeRows(batch []runtime.Input, rows vision.Rows) error {
	if len(rows.Values) != len(batch)*c.model.inputWidth() || rows.Together && len(batch) > c.shape.PassSize {
		return fmt.Errorf("%d rows of a picture do not suit the model or its batch size", len(batch))
	}
	return c.decode(batch, rows)
}

// Logits returns the engine's own buffer for an input of the last batch that asked for them.
func (c *Context) Logits(index int) []float32 {
	const never = -1e4 // finite, so that it has a logprob in JSON
	logits := unsafe.Slice((*float32)(C.llama_get_logits_ith(c.handle, C.int32_t(index))), c.model.vocabulary.Size())
	for _, token := range c.model.options.SuppressedTokens {
		if c.model.vocabulary.Has(token) {
			logits[token] = never
		}
	}
	return logits
}
