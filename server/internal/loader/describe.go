package loader

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"verbatim/internal/config"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
)

// describeBackEnd says where the model runs, and warns if that is the CPU although a GPU could be expected.
func describeBackEnd(plan placement, info *models.Info, threads int) string {
	if len(plan.gpus) == 0 {
		if plan.whyNoGPU != "" {
			slog.Warn("running on the CPU", "because", plan.whyNoGPU)
		}
		return describeCPU(threads)
	}
	var names []string
	for _, gpu := range plan.gpus {
		names = append(names, fmt.Sprintf("%s (%s)", gpu.Name, gpu.Description))
	}
	all := len(info.Layers) + 1
	text := fmt.Sprintf("%s: %d of %d layers", strings.Join(names, ", "), plan.GPULayers, all)
	if plan.GPULayers < all {
		text += "; the rest on " + describeCPU(threads)
	}
	return text
}

// describeCPU names the CPU back end, and warns if it was built without the vector units that this CPU has.
func describeCPU(threads int) string {
	built := llama.CPUFeatures()
	present := machine.VectorUnits()
	idle := slices.DeleteFunc(slices.Clone(present), func(unit string) bool { return slices.Contains(built, unit) })
	// A build with AVX2 is within reach of one with AVX-512, which some systems cannot enable.
	if slices.ContainsFunc(idle, func(unit string) bool { return unit != "AVX512" }) {
		slog.Warn("this build is slow: it leaves the CPU's vector units idle; build with make instead of go build, and an installed llama.cpp for this CPU", "unused", strings.Join(idle, ","))
	}
	used := slices.DeleteFunc(present, func(unit string) bool { return slices.Contains(idle, unit) })
	return fmt.Sprintf("CPU (%s)", strings.Join(append([]string{fmt.Sprintf("threads: %d", threads)}, used...), ", "))
}

func warnAbout(s *config.Model, info *models.Info, plan placement) {
	if info.Kind == models.Generative && info.ChatTemplate == "" && s.TemplateFile == "" {
		slog.Warn("the model has no chat template, so ChatML is used; --chat-template-file gives it another")
	}
	if info.ContextLength > 0 && plan.ContextSize > info.ContextLength {
		slog.Warn("the context is longer than the model was trained for, so it may answer long prompts badly", "trained", info.ContextLength)
	}
	if plan.Shortened {
		slog.Warn("the context is shortened to fit free memory; --ctx-size sets it", "tokens", plan.ContextSize)
	}
}
