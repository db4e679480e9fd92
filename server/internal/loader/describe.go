package loader

import (
	"cmp"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"verbatim/internal/flash"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
)

// describeBackEnd says where the model runs.
func (p *Plan) describeBackEnd(ownKernels bool) string {
	cpu := describeCPU(threads(&p.settings), ownKernels)
	if p.GPULayers == 0 {
		return cpu
	}
	var names []string
	for _, gpu := range p.gpus {
		names = append(names, fmt.Sprintf("%s (%s)", gpu.Name, gpu.Description))
	}
	all := len(p.info.Layers) + 1
	text := fmt.Sprintf("%s: %d of %d layers", strings.Join(names, ", "), p.GPULayers, all)
	if layers := p.modelOptions().CPUExpertLayers; layers > 0 {
		text += fmt.Sprintf(", without the experts of %d", layers)
	}
	if p.computesOnCPU() {
		text += "; the rest on " + cpu
	}
	return text
}

func (p *Plan) computesOnCPU() bool {
	return p.GPULayers <= len(p.info.Layers) || p.modelOptions().CPUExpertLayers > 0 ||
		slices.ContainsFunc(p.overrides, func(o llama.Override) bool { return !o.Device.GPU })
}

// vectorUnits returns the CPU's, by whether the engine was built for them.
func vectorUnits() (used, idle []string) {
	built := llama.CPUFeatures()
	for _, unit := range machine.VectorUnits() {
		if slices.Contains(built, unit) {
			used = append(used, unit)
		} else {
			idle = append(idle, unit)
		}
	}
	return used, idle
}

func describeCPU(threads int, ownKernels bool) string {
	used, _ := vectorUnits()
	text := fmt.Sprintf("CPU (%s)", strings.Join(append([]string{fmt.Sprintf("threads: %d", threads)}, used...), ", "))
	if ownKernels {
		text += " with Verbatim's kernels"
	}
	return text
}

func (p *Plan) warn(weights *llama.Model) {
	s, info := &p.settings, p.info
	if p.GPULayers == 0 && (p.whyNoGPU != "" || len(p.gpus) > 0) {
		slog.Warn("running on the CPU", "because", cmp.Or(p.whyNoGPU, "no layer fits the GPU's free memory"))
	}
	if p.GPULayers > 0 && !p.FlashAttention && s.FlashAttention != flash.Off {
		slog.Warn("the GPU has no flash attention for this model and these types of cache, so long contexts take more memory",
			"keys", s.KeyType, "values", s.ValueType)
	}
	if p.followsCache {
		if faster, _ := weights.DecideFlash(contextOptions(s, p.ContextSize, 0)); faster {
			slog.Warn("flash attention stays off, so that the prompts in --cache-dir still open; --flash-attn on is faster, and starts the cache afresh")
		}
	}
	// A build with AVX2 is within reach of one with AVX-512, which some systems cannot enable.
	_, idle := vectorUnits()
	slow := slices.ContainsFunc(idle, func(unit string) bool { return unit != "AVX512" })
	if slow && p.computesOnCPU() && !weights.Compensates(info.BytesByType) {
		slog.Warn("this engine is slow with these weights: it leaves the CPU's vector units idle; "+
			"use the bundled one as make builds it (--engine bundled), or a llama.cpp that was compiled for this CPU", "unused", strings.Join(idle, ","))
	}
	if info.Kind == models.Generative && info.ChatTemplate == "" && s.TemplateFile == "" {
		slog.Warn("the model has no chat template, so ChatML is used; --chat-template-file gives it another")
	}
	if info.ContextLength > 0 && p.ContextSize > info.ContextLength {
		slog.Warn("the context is longer than the model was trained for, so it may answer long prompts badly", "trained", info.ContextLength)
	}
	if p.Shortened {
		slog.Warn("the context is shortened to fit free memory; --ctx-size sets it", "tokens", p.ContextSize)
	}
}
