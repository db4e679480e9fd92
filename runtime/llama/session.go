package llama

// #include "shim.h"
import "C"

import (
	"cmp"
	"fmt"
	"unsafe"

	"verbatim/internal/vision"
	"verbatim/runtime"
	"verbatim/runtime/llama/internal/kernels"
)

var cacheTypes = map[string]C.enum_ggml_type{
	"": C.GGML_TYPE_F16, "f16": C.GGML_TYPE_F16, "f32": C.GGML_TYPE_F32, "bf16": C.GGML_TYPE_BF16,
	"q8_0": C.GGML_TYPE_Q8_0, "q4_0": C.GGML_TYPE_Q4_0,
}

// session is what generating and embedding share: a llama context, its thread pools and its batch.
type session struct {
	model   *Model
	handle  *C.struct_llama_context
	threads *threadpools
	batch   []C.struct_compat_input // as long as the batch size
	slots   int
	flash   bool // as it turned out
	arrays  cArrays
	report  *kernels.Report // in C memory, where our kernels write it
}

func (m *Model) contextParams(options ContextOptions) (C.struct_llama_context_params, error) {
	params := C.llama_context_default_params()
	params.n_ctx = C.uint32_t(options.Cells)
	params.n_batch = C.uint32_t(options.BatchSize)
	params.n_ubatch = C.uint32_t(min(cmp.Or(options.PassSize, options.BatchSize), options.BatchSize))
	params.n_seq_max = C.uint32_t(options.Slots)
	params.n_threads = C.int32_t(options.Threads)
	params.n_threads_batch = C.int32_t(options.Threads)
	params.kv_unified = true
	params.swa_full = false
	params.no_perf = true
	params.flash_attn_type = C.LLAMA_FLASH_ATTN_TYPE_DISABLED
	if options.FlashAttention && m.onGPU() { // the engine turns it off where the GPU lacks it for this model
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
	s := session{model: m, batch: make([]C.struct_compat_input, params.n_batch), slots: int(params.n_seq_max)}
	s.report = m.newReport(&s.arrays)
	if m.UsesKernels() {
		*(*unsafe.Pointer)(unsafe.Pointer(&params.cb_eval)) = m.kernels.Callback
		params.cb_eval_user_data = unsafe.Pointer(s.report)
	}
	if m.UsesKernels() && m.hasLayersOnCPU() {
		// Newer engines would give attention a list of cells, where our kernel reads the mask.
		setDefault("LLAMA_KV_ROWS_DISABLE", "1")
	}
	takeLog()
	s.handle = C.shim_new_context(m.handle, params)
	if s.handle == nil {
		s.arrays.free()
		return s, failure(fmt.Sprintf("the engine cannot make a context of %d tokens", params.n_ctx))
	}
	s.threads = m.newThreadpools(int(params.n_threads))
	if err := m.adapters.apply(s.handle); err != nil {
		s.Close()
		return s, err
	}
	s.flash = params.flash_attn_type != C.LLAMA_FLASH_ATTN_TYPE_DISABLED && !takeLog().droppedFlash
	return s, nil
}

// Close frees the context.
func (s *session) Close() {
	C.llama_free(s.handle)
	s.arrays.free()
	s.threads.release()
}

// Erase empties all slots, and overwrites their cells.
func (s *session) Erase() {
	if memory := C.llama_get_memory(s.handle); memory != nil {
		C.llama_memory_clear(memory, true)
	}
}

// FlashAttention reports whether the context uses it, which changes the layout of saved states. A GPU may lack it
// for a model or a type of cache, although it was asked for.
func (s *session) FlashAttention() bool { return s.flash }

// Footprint is the bytes of a model and one context, in one kind of memory.
type Footprint struct {
	Weights int64
	Cache   int64 // keys and values, and recurrent state
	Compute int64 // scratch memory for the largest batch
}

// Footprint returns what the engine has allocated on the host and on all GPUs, or on a dry run what it would.
func (s *session) Footprint() (host, gpus Footprint) {
	var onHost, onGPUs C.struct_compat_footprint
	C.compat_footprints(s.handle, &onHost, &onGPUs)
	convert := func(f C.struct_compat_footprint) Footprint {
		return Footprint{Weights: int64(f.weights), Cache: int64(f.cache), Compute: int64(f.compute)}
	}
	return convert(onHost), convert(onGPUs)
}

// decode checks what the engine would only assert. Rows that have values replace the embeddings of the inputs' tokens,
// and if they have places, their positions too.
func (s *session) decode(inputs []runtime.Input, rows vision.Rows) error {
	if len(inputs) == 0 || len(inputs) > len(s.batch) {
		return fmt.Errorf("a batch of %d tokens does not suit a batch size of %d", len(inputs), len(s.batch))
	}
	for i, input := range inputs {
		if rows.Values == nil && !s.model.vocabulary.Has(input.Token) || input.Slot < 0 || input.Slot >= s.slots {
			return fmt.Errorf("token %d or slot %d is out of range", input.Token, input.Slot)
		}
		s.batch[i] = C.struct_compat_input{token: C.int32_t(input.Token), slot: C.int32_t(input.Slot), logits: C.bool(input.Logits)}
		place := vision.Place{int32(input.Position)}
		if rows.Places != nil {
			place = rows.Places[i]
		}
		for dimension, number := range place {
			s.batch[i].place[dimension] = C.int32_t(number)
		}
	}
	batch := C.struct_compat_batch{
		inputs: &s.batch[0], count: C.int32_t(len(inputs)),
		rows: (*C.float)(unsafe.SliceData(rows.Values)), width: C.int32_t(len(rows.Values) / len(inputs)), together: C.bool(rows.Together),
	}
	var status C.int32_t
	s.threads.run(s.handle, func() { status = C.shim_decode(s.handle, batch) })
	switch status {
	case 0:
		return nil
	case 1:
		return runtime.ErrNoRoom
	default:
		return failure("decoding failed")
	}
}
