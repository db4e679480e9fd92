package llama

// #include <stdlib.h>
// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"regexp"
	"sync/atomic"
	"unsafe"

	"verbatim/runtime/llama/internal/kernels"
	"verbatim/tokenizer/vocab"
)

// ModelOptions say how a model is loaded.
type ModelOptions struct {
	// ControlTokens are the tokens that the file types as control. The engine retypes some.
	ControlTokens  []int32
	VocabularyOnly bool
	// Map leaves the weights in the page cache instead of reading them into memory of the process.
	Map bool
	// Kernels uses our own kernels where the CPU has them, unless there are GPUs. Rearrange lets the engine
	// reorder weights for its own; ours then leave those to it.
	Kernels, Rearrange bool

	// GPUs share the last GPULayers layers in the proportions of Split, which has an entry for each.
	GPUs      []Device
	GPULayers int
	Split     []float32
	MainGPU   int // an index into GPUs
	// ExpertsOnCPU keeps the experts of a mixture off the GPUs.
	ExpertsOnCPU bool
}

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	handle           *C.struct_llama_model
	vocabulary       *vocab.Vocabulary
	guessedTokenizer bool
	kernels          *kernels.Set // nil if the engine computes everything
	onGPU            bool
	threadLimit      atomic.Int32
	arrays           cArrays // the engine keeps its parameters' pointers
}

// Load loads a GGUF file, or the parts of which it is the first.
func Load(path string, options ModelOptions) (*Model, error) {
	initialize()
	m := &Model{onGPU: len(options.GPUs) > 0}
	// Only the CPU back end can run the nodes that our kernels take over.
	onlyCPU := !m.onGPU && C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_ACCEL) == nil
	if sets := kernels.Supported(); options.Kernels && onlyCPU && len(sets) > 0 {
		m.kernels = sets[0]
	}
	params := m.params(options)
	resetLog()
	m.handle = C.shim_load_model(m.arrays.text(path), params)
	if m.handle == nil {
		m.arrays.free()
		err := failure("the engine cannot load " + path)
		if tooNew.MatchString(err.Error()) {
			err = fmt.Errorf("%w%s", err, rebuildHint)
		}
		return nil, err
	}
	m.guessedTokenizer = resetLog()
	var err error
	m.vocabulary, err = m.readVocabulary(options.ControlTokens)
	if err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// tooNew matches the engine's words for a model that a later version may load.
var tooNew = regexp.MustCompile(`unknown (model architecture|pre-tokenizer|tokenizer)|missing tensor|invalid ggml type`)

func (m *Model) params(options ModelOptions) C.struct_llama_model_params {
	params := C.llama_model_default_params()
	params.vocab_only = C.bool(options.VocabularyOnly)
	params.use_mmap = C.bool(options.Map)
	params.use_extra_bufts = C.bool(options.Rearrange || m.kernels == nil)
	// The list is always given: without one the engine takes every GPU that it finds.
	devices := newArray[*C.struct_ggml_backend_device](&m.arrays, len(options.GPUs)+1)
	split := newArray[C.float](&m.arrays, max(len(options.GPUs), int(C.llama_max_devices())))
	for i, gpu := range options.GPUs {
		devices[i] = gpu.handle
		split[i] = C.float(options.Split[i])
	}
	*(*unsafe.Pointer)(unsafe.Pointer(&params.devices)) = unsafe.Pointer(&devices[0]) // the engine's header has a typedef here
	params.tensor_split = &split[0]
	params.n_gpu_layers = C.int32_t(options.GPULayers)
	params.main_gpu = C.int32_t(options.MainGPU)
	if options.ExpertsOnCPU && m.onGPU {
		overrides := newArray[C.struct_llama_model_tensor_buft_override](&m.arrays, 2)
		overrides[0].pattern = m.arrays.text(`\.ffn_\w*exps\.`)
		overrides[0].buft = C.ggml_backend_dev_buffer_type(C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_CPU))
		params.tensor_buft_overrides = &overrides[0]
	}
	return params
}

// cArrays is C memory that is freed together.
type cArrays []unsafe.Pointer

// newArray returns zeroed elements.
func newArray[T any](owner *cArrays, count int) []T {
	var element T
	memory := C.calloc(C.size_t(count), C.size_t(unsafe.Sizeof(element)))
	*owner = append(*owner, memory)
	return unsafe.Slice((*T)(memory), count)
}

func (a *cArrays) text(s string) *C.char {
	text := C.CString(s)
	*a = append(*a, unsafe.Pointer(text))
	return text
}

func (a *cArrays) free() {
	for _, memory := range *a {
		C.free(memory)
	}
	*a = nil
}

// Vocabulary returns the model's tokenizer, which works until Close.
func (m *Model) Vocabulary() *vocab.Vocabulary { return m.vocabulary }

// TokenizerDoubt returns a warning if the engine may tokenize otherwise than the model was trained to, or "".
func (m *Model) TokenizerDoubt() string {
	if !m.guessedTokenizer {
		return ""
	}
	return "the engine does not know the model's pre-tokenizer, so answers may be worse" + rebuildHint
}

// UsesKernels reports whether the model runs on our own kernels.
func (m *Model) UsesKernels() bool { return m.kernels != nil }

// Close frees the model. Its contexts must be closed first.
func (m *Model) Close() {
	C.llama_model_free(m.handle)
	m.arrays.free()
}

func (m *Model) checkGenerative() error {
	if C.llama_model_has_encoder(m.handle) || C.llama_model_is_diffusion(m.handle) {
		return errors.New("encoder-decoder and diffusion models are not supported")
	}
	return nil
}
