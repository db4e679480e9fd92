package llama

// #include "shim.h"
import "C"

import (
	"log/slog"
	"slices"
	"sync"

	"verbatim/internal/vision"
	"verbatim/runtime"
	"verbatim/runtime/llama/internal/kernels"
)

// openModels counts those that may have contexts.
var openModels struct {
	sync.Mutex
	count int
}

// claimKernels counts a model as open, and returns the kernels that it may use, or nil. A BLAS back end shares the
// CPU's buffers, so our kernels cannot tell its nodes from the CPU's. It is unloaded, unless a model may be using it.
func claimKernels(wanted bool) *kernels.Set {
	openModels.Lock()
	defer openModels.Unlock()
	openModels.count++
	sets := kernels.Supported()
	if !wanted || len(sets) == 0 {
		return nil
	}
	for {
		blas := C.ggml_backend_dev_by_type(C.GGML_BACKEND_DEVICE_TYPE_ACCEL)
		if blas == nil {
			return sets[0]
		}
		if openModels.count > 1 {
			return nil
		}
		C.ggml_backend_unload(C.ggml_backend_dev_backend_reg(blas))
	}
}

func releaseKernels() {
	openModels.Lock()
	defer openModels.Unlock()
	openModels.count--
}

// UsesKernels reports whether the model runs on our own kernels. They turn themselves off if they disagree with
// the engine, which shows when the first context is made.
func (m *Model) UsesKernels() bool { return m.kernels != nil && !m.kernelsDisagree.Load() }

// Compensates reports whether our kernels make up for an engine that was compiled without vector units, on most
// of a model's weights. Their bytes are given by ggml's names of types.
func (m *Model) Compensates(bytesByType map[string]int64) bool {
	var balance int64
	for name, bytes := range bytesByType {
		if !slices.Contains(standInTypes, name) {
			bytes = -bytes
		}
		balance += bytes
	}
	return m.UsesKernels() && balance > 0
}

// newReport returns the user data of our kernels' callback, in C memory.
func (m *Model) newReport(owner *cArrays) *kernels.Report {
	report := &newArray[kernels.Report](owner, 1)[0]
	if m.standIn {
		report.StandIn()
	}
	return report
}

// cacheFormat is what decides, beside the model, which kernels a context needs.
type cacheFormat struct {
	keyType, valueType string
	flash              bool
}

// ownKernelFits reports whether our kernel can compute the model's attention, which only its graph tells. A dry
// run has none, and hopes so.
func (m *Model) ownKernelFits(options ContextOptions) bool {
	if m.options.DryRun {
		return m.UsesKernels()
	}
	options.FlashAttention = true
	report, ran := m.tryKernels(options, false)
	return ran && m.UsesKernels() && report.TookAttention()
}

// tryKernels computes one small batch in which our kernels are compared with the engine's, and turns ours off if
// they disagree.
func (m *Model) tryKernels(options ContextOptions, embeddings bool) (report kernels.Report, ran bool) {
	m.trialMu.Lock()
	defer m.trialMu.Unlock()
	if !m.UsesKernels() || m.options.DryRun {
		return report, false
	}
	format := cacheFormat{options.KeyType, options.ValueType, options.FlashAttention}
	if report, ran = m.trials[format]; ran {
		return report, true
	}
	if report, ran = m.runTrial(options, embeddings); !ran {
		return report, false
	}
	m.trials[format] = report
	if difference := report.Disagreement(); difference != "" {
		m.kernelsDisagree.Store(true)
		slog.Warn("Verbatim's kernels are turned off, since they disagree with this engine; it is slower without them", "difference", difference)
	}
	return report, true
}

func (m *Model) runTrial(options ContextOptions, embeddings bool) (report kernels.Report, ran bool) {
	const tokens = 4 // with one, attention would have nothing to weigh
	options.Cells = 256
	options.Slots = 1
	options.BatchSize = tokens
	params, err := m.contextParams(options)
	if err != nil {
		return report, false
	}
	params.embeddings = C.bool(embeddings)
	trial, err := m.newSession(params)
	if err != nil {
		return report, false
	}
	defer trial.Close()
	batch := make([]runtime.Input, tokens)
	for i := range batch {
		token := (i + 1) * m.vocabulary.Size() / (tokens + 1)
		batch[i] = runtime.Input{Token: runtime.Token(token), Position: i, Logits: embeddings || i == tokens-1}
	}
	trial.report.StartComparing()
	err = trial.decode(batch, vision.Rows{})
	return *trial.report, err == nil
}
