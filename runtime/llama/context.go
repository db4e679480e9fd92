package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"unsafe"

	"verbatim/internal/flash"
	"verbatim/runtime"
)

// ContextOptions size a context.
type ContextOptions struct {
	Cells     int
	Slots     int // at most 255
	BatchSize int
	Threads   int
	// KeyType and ValueType are among f32, f16, bf16, q8_0 and q4_0; empty means f16.
	KeyType, ValueType string
	// FlashAttention turns it on. PreferFlash does so only where it is faster, or needed by a quantized ValueType.
	FlashAttention, PreferFlash bool
}

var cacheTypes = map[string]C.enum_ggml_type{
	"": C.GGML_TYPE_F16, "f16": C.GGML_TYPE_F16, "f32": C.GGML_TYPE_F32, "bf16": C.GGML_TYPE_BF16,
	"q8_0": C.GGML_TYPE_Q8_0, "q4_0": C.GGML_TYPE_Q4_0,
}

// session is what generating and embedding share: a llama context, its thread pools and its batch.
type session struct {
	model     *Model
	handle    *C.struct_llama_context
	threads   threadpools
	batch     C.struct_llama_batch
	batchSize int
	slots     int
	arrays    cArrays
	declined  *C.int // set once our kernels have left attention to the engine
}

func (m *Model) contextParams(options ContextOptions) (C.struct_llama_context_params, error) {
	params := C.llama_context_default_params()
	params.n_ctx = C.uint32_t(options.Cells)
	params.n_batch = C.uint32_t(options.BatchSize)
	params.n_ubatch = C.uint32_t(options.BatchSize)
	params.n_seq_max = C.uint32_t(options.Slots)
	params.n_threads = C.int32_t(options.Threads)
	params.n_threads_batch = C.int32_t(options.Threads)
	params.kv_unified = true
	params.swa_full = false
	params.no_perf = true
	params.flash_attn_type = C.LLAMA_FLASH_ATTN_TYPE_DISABLED
	if options.FlashAttention && m.onGPU { // the engine turns it off where the GPU lacks it for this model
		params.flash_attn_type = C.LLAMA_FLASH_ATTN_TYPE_AUTO
	} else if options.FlashAttention {
		params.flash_attn_type = C.LLAMA_FLASH_ATTN_TYPE_ENABLED
	}
	var knownKey, knownValue bool
	params.type_k, knownKey = cacheTypes[options.KeyType]
	params.type_v, knownValue = cacheTypes[options.ValueType]
	if !knownKey || !knownValue {
		return params, fmt.Errorf("unknown cache type %q or %q", options.KeyType, options.ValueType)
	}
	return params, nil
}

func (m *Model) newSession(params C.struct_llama_context_params) (session, error) {
	s := session{model: m, batchSize: int(params.n_batch), slots: int(params.n_seq_max)}
	s.declined = &newArray[C.int](&s.arrays, 1)[0]
	if m.UsesKernels() {
		*(*unsafe.Pointer)(unsafe.Pointer(&params.cb_eval)) = m.kernels.Callback
		params.cb_eval_user_data = unsafe.Pointer(s.declined)
	}
	s.handle = C.shim_new_context(m.handle, params)
	if s.handle == nil {
		s.arrays.free()
		return s, failure(fmt.Sprintf("the engine cannot make a context of %d tokens", params.n_ctx))
	}
	s.threads = threadpools{full: int(params.n_threads), bySize: map[int]*C.struct_ggml_threadpool{}}
	s.batch = C.llama_batch_init(C.int32_t(s.batchSize), 0, 1)
	return s, nil
}

// Close frees the context.
func (s *session) Close() {
	C.llama_free(s.handle)
	C.llama_batch_free(s.batch)
	s.arrays.free()
	s.threads.free()
}

// decode checks what the engine would only assert.
func (s *session) decode(inputs []runtime.Input) error {
	if len(inputs) == 0 || len(inputs) > s.batchSize {
		return fmt.Errorf("a batch of %d tokens does not suit a batch size of %d", len(inputs), s.batchSize)
	}
	size := len(inputs)
	tokens := unsafe.Slice(s.batch.token, size)
	positions := unsafe.Slice(s.batch.pos, size)
	counts := unsafe.Slice(s.batch.n_seq_id, size)
	slots := unsafe.Slice(s.batch.seq_id, size)
	logits := unsafe.Slice(s.batch.logits, size)
	for i, input := range inputs {
		if !s.model.vocabulary.Has(input.Token) || input.Slot < 0 || input.Slot >= s.slots {
			return fmt.Errorf("token %d or slot %d is out of range", input.Token, input.Slot)
		}
		tokens[i] = C.int32_t(input.Token)
		positions[i] = C.int32_t(input.Position)
		counts[i] = 1
		*slots[i] = C.int32_t(input.Slot)
		logits[i] = 0
		if input.Logits {
			logits[i] = 1
		}
	}
	s.batch.n_tokens = C.int32_t(size)
	s.threads.use(s.handle, int(s.model.threadLimit.Load()))
	switch status := C.shim_decode(s.handle, s.batch); status {
	case 0:
		return nil
	case 1:
		return runtime.ErrNoRoom
	default:
		return failure("decoding failed")
	}
}

// Context generates text. It implements runtime.Engine, and only one goroutine may use it at a time.
type Context struct {
	session
	memory *C.struct_llama_memory_i
	shape  runtime.Shape
	flash  bool
}

// NewContext makes a KV pool for a generative model.
func (m *Model) NewContext(options ContextOptions) (*Context, error) {
	if err := m.checkGenerative(); err != nil {
		return nil, err
	}
	var err error
	if options.FlashAttention, err = m.decideFlash(options, func() bool { return m.ownKernelFits(options) }); err != nil {
		return nil, err
	}
	return m.newContext(options)
}

func (m *Model) decideFlash(options ContextOptions, ownKernelFits func() bool) (bool, error) {
	facts := flash.Facts{Setting: flash.Off, ValueType: options.ValueType, OnGPU: m.onGPU, OwnKernelFits: ownKernelFits}
	if options.FlashAttention {
		facts.Setting = flash.On
	} else if options.PreferFlash {
		facts.Setting = flash.Auto
	}
	return flash.Decide(facts)
}

// ownKernelFits decodes a token, since only the model's graph tells whether its attention is of a kind that our
// kernel has.
func (m *Model) ownKernelFits(options ContextOptions) bool {
	if !m.UsesKernels() {
		return false
	}
	trial, err := m.newContext(ContextOptions{
		Cells: 256, Slots: 1, BatchSize: 8, Threads: options.Threads,
		KeyType: options.KeyType, ValueType: options.ValueType, FlashAttention: true,
	})
	if err != nil {
		return false
	}
	defer trial.Close()
	return trial.decode([]runtime.Input{{Logits: true}}) == nil && *trial.declined == 0
}

func (m *Model) newContext(options ContextOptions) (*Context, error) {
	shape := runtime.Shape{Cells: options.Cells, Slots: options.Slots}
	if C.llama_model_n_swa(m.handle) > 0 {
		options.Slots++ // the scratch slot of Checkpoint
	}
	// The engine cuts the batch size to the context's, and asserts that a batch holds a token of each slot.
	options.Cells = max(options.Cells, options.Slots)
	options.BatchSize = min(max(options.BatchSize, options.Slots), options.Cells)
	params, err := m.contextParams(options)
	if err != nil {
		return nil, err
	}
	session, err := m.newSession(params)
	if err != nil {
		return nil, err
	}
	c := &Context{session: session, memory: C.llama_get_memory(session.handle), shape: shape, flash: options.FlashAttention}
	if c.memory == nil {
		c.Close()
		return nil, errors.New("the model cannot generate text")
	}
	c.shape.BatchSize = options.BatchSize
	c.shape.Rewind = c.rewind()
	c.shape.SpansPool = !options.FlashAttention && !bool(C.llama_model_is_recurrent(m.handle))
	return c, nil
}

func (c *Context) rewind() runtime.Rewind {
	switch {
	case bool(C.llama_model_is_recurrent(c.model.handle) || C.llama_model_is_hybrid(c.model.handle)):
		return runtime.RewindNever
	// A model may name a window and still keep one full cache. Only a second cache has a state of its own.
	case c.stateSize(0, partial) < c.stateSize(0, whole):
		return runtime.RewindLastBatch
	default:
		return runtime.RewindAnywhere
	}
}

// Shape returns the context's fixed properties.
func (c *Context) Shape() runtime.Shape { return c.shape }

// FlashAttention reports whether the context uses it, which changes the layout of saved states.
func (c *Context) FlashAttention() bool { return c.flash }

// IsEnd reports whether a token ends generation.
func (c *Context) IsEnd(token runtime.Token) bool { return c.model.vocabulary.IsEnd(token) }

// Decode appends each input to its slot's sequence.
func (c *Context) Decode(batch []runtime.Input) error { return c.decode(batch) }

// Logits returns the engine's own buffer for an input of the last batch that asked for them.
func (c *Context) Logits(index int) []float32 {
	return unsafe.Slice((*float32)(C.llama_get_logits_ith(c.handle, C.int32_t(index))), c.model.vocabulary.Size())
}
