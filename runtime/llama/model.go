package llama

// #include "shim.h"
import "C"

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"unsafe"

	"verbatim/runtime/llama/internal/kernels"
	"verbatim/tokenizer/vocab"
)

// ModelOptions say how a model is loaded.
type ModelOptions struct {
	// ControlTokens are the tokens that the file types as control. The engine retypes some.
	ControlTokens []int32
	// SuppressedTokens are those that the model must never write.
	SuppressedTokens []int32
	// Experts is the number that the file gives. Too many for the engine are then an error instead of an abort.
	Experts        int
	VocabularyOnly bool
	// DryRun reads no weights and allocates nothing. Such a model's contexts serve only for their Footprint, and
	// it has no Vocabulary.
	DryRun bool
	// Map leaves the weights in the page cache instead of reading them into memory of the process.
	Map bool
	// Kernels uses our own kernels for what the CPU computes, where it has them. Rearrange lets the engine
	// reorder weights for its own; ours then leave those to it.
	Kernels, Rearrange bool
	// Yield uses fewer threads while other programs take cores. It works on Linux, for a model that is all on the CPU.
	Yield bool

	// Adapters change the weights of all contexts. A dry run leaves them out.
	Adapters []Adapter

	// GPUs share the last GPULayers layers in the proportions of Split, which has an entry for each.
	GPUs      []Device
	GPULayers int
	Split     []float32
	MainGPU   int // an index into GPUs
	// ExpertsOnCPU keeps the experts of a mixture off the GPUs. CPUExpertLayers does so for the first layers.
	ExpertsOnCPU    bool
	CPUExpertLayers int
	// Overrides come before all that. The first that matches a tensor counts.
	Overrides []Override
}

// Override puts the tensors whose names match a regular expression on a device.
type Override struct {
	Pattern string
	Device  Device
}

// Model is a loaded model. It is safe for concurrent use.
type Model struct {
	handle           *C.struct_llama_model
	path             string
	options          ModelOptions
	vocabulary       *vocab.Vocabulary
	adapters         adapters
	guessedTokenizer bool
	threadLimit      atomic.Int32
	arrays           cArrays // the engine keeps its parameters' pointers

	kernels         *kernels.Set // nil if the engine computes everything
	standIn         bool         // the engine was compiled without the vector units that our kernels use
	trialMu         sync.Mutex
	trials          map[cacheFormat]kernels.Report
	kernelsDisagree atomic.Bool
}

// Load loads a GGUF file, or the parts of which it is the first.
func Load(path string, options ModelOptions) (*Model, error) {
	initialize()
	if options.Experts > mostExperts {
		return nil, fmt.Errorf("the engine cannot load %s: it has over %d experts; %w", path, mostExperts, ErrTooNew)
	}
	m := &Model{path: path, options: options, trials: map[cacheFormat]kernels.Report{}}
	m.kernels = claimKernels(options.Kernels)
	m.standIn = !slices.Contains(CPUFeatures(), "AVX2")
	params := m.params()
	takeLog()
	m.handle = C.shim_load_model(m.arrays.text(path), params)
	if m.handle == nil {
		m.Close()
		return nil, failure("the engine cannot load " + path)
	}
	m.guessedTokenizer = takeLog().guessedTokenizer
	if options.DryRun {
		return m, nil
	}
	var err error
	m.vocabulary, err = m.readVocabulary(options.ControlTokens)
	if err == nil {
		err = m.loadAdapters()
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	if m.kernels != nil && !m.computesOnCPU() {
		m.kernels = nil // their callback would make the GPUs wait for each other
	}
	return m, nil
}

func (m *Model) params() C.struct_llama_model_params {
	options := &m.options
	params := C.compat_model_params(C.bool(options.Map && !options.DryRun))
	params.vocab_only = C.bool(options.VocabularyOnly)
	params.no_alloc = C.bool(options.DryRun)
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
	params.n_gpu_layers = C.int32_t(min(options.GPULayers, math.MaxInt16))
	params.main_gpu = C.int32_t(options.MainGPU)
	if overrides := m.overrides(); len(overrides) > 0 {
		list := newArray[C.struct_llama_model_tensor_buft_override](&m.arrays, len(overrides)+1)
		for i, override := range overrides {
			list[i].pattern = m.arrays.text(override.Pattern)
			list[i].buft = C.ggml_backend_dev_buffer_type(override.Device.handle)
		}
		params.tensor_buft_overrides = &list[0]
	}
	return params
}

// overrides returns the user's, and one for the experts that stay on the CPU.
func (m *Model) overrides() []Override {
	const experts = `\.ffn_\w*exps\.`
	if !m.onGPU() {
		return nil
	}
	all := slices.Clip(m.options.Overrides)
	cpu := Device{handle: C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_CPU)}
	if m.options.ExpertsOnCPU {
		return append(all, Override{experts, cpu})
	}
	var layers []string
	for layer := range m.options.CPUExpertLayers {
		layers = append(layers, strconv.Itoa(layer))
	}
	if len(layers) > 0 {
		all = append(all, Override{`^blk\.(` + strings.Join(layers, "|") + ")" + experts, cpu})
	}
	return all
}

// inputWidth is the length of the embeddings that the model reads.
func (m *Model) inputWidth() int { return int(C.llama_model_n_embd_inp(m.handle)) }

func (m *Model) onGPU() bool { return len(m.options.GPUs) > 0 }

// hasLayersOnCPU reports whether the CPU computes whole layers, attention included.
func (m *Model) hasLayersOnCPU() bool {
	return !m.onGPU() || m.options.GPULayers <= int(C.llama_model_n_layer(m.handle))
}

// alternates reports whether the CPU and the GPUs may take turns within each layer.
func (m *Model) alternates() bool {
	return slices.ContainsFunc(m.overrides(), func(o Override) bool { return !o.Device.GPU })
}

func (m *Model) computesOnCPU() bool { return m.hasLayersOnCPU() || m.alternates() }

// Vocabulary returns the model's tokenizer, which works until Close.
func (m *Model) Vocabulary() *vocab.Vocabulary { return m.vocabulary }

// TokenizerDoubt returns a warning if the engine may tokenize otherwise than the model was trained to, or "".
func (m *Model) TokenizerDoubt() string {
	if !m.guessedTokenizer {
		return ""
	}
	return "the engine does not know the model's pre-tokenizer, so answers may be worse; " + newerEngineHint
}

// Close frees the model. Its contexts must be closed first.
func (m *Model) Close() {
	m.adapters.free()
	C.llama_model_free(m.handle)
	m.arrays.free()
	releaseKernels()
}

func (m *Model) checkGenerative() error {
	if C.llama_model_has_encoder(m.handle) || C.llama_model_is_diffusion(m.handle) {
		return errors.New("encoder-decoder and diffusion models are not supported")
	}
	return nil
}
