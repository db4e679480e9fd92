package loader

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"verbatim/internal/config"
	"verbatim/internal/gguf"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// findOverrides gives each --override-tensor its device, among the CPU and the GPUs in use.
func findOverrides(wanted []config.Override, cpu llama.Device, gpus []llama.Device) (overrides []llama.Override, err error) {
	devices := append([]llama.Device{cpu}, gpus...)
	var names []string
	for _, device := range devices {
		names = append(names, device.Name)
	}
	for _, override := range wanted {
		name, _, _ := strings.Cut(override.Device, "[") // llama-server writes RPC0[HOST:PORT]
		i := slices.IndexFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
		if i < 0 {
			return nil, fmt.Errorf("--override-tensor: %q is none of the devices in use: %s", override.Device, strings.Join(names, ", "))
		}
		overrides = append(overrides, llama.Override{Pattern: override.Pattern, Device: devices[i]})
	}
	return overrides, nil
}

// withoutOverridden returns what is left to plan: the layers without the tensors that the user has placed, and the
// GPUs' memory without those placed on them. A pattern in a syntax that only the engine has, such as a lookahead,
// is planned as if it matched nothing.
func (p placement) withoutOverridden(whole *models.Info, memory budget.Memory) (*models.Info, budget.Memory, error) {
	if len(p.overrides) == 0 || len(p.gpus) == 0 {
		return whole, memory, nil
	}
	patterns := make([]*regexp.Regexp, len(p.overrides))
	for i, override := range p.overrides {
		patterns[i], _ = regexp.Compile(override.Pattern)
	}
	info := *whole
	info.Layers = slices.Clone(info.Layers)
	memory.GPUs = slices.Clone(memory.GPUs)
	for _, path := range info.Files {
		file, err := gguf.Read(path)
		if err != nil {
			return nil, memory, fmt.Errorf("model file %q %w", path, err)
		}
		for _, tensor := range file.Tensors {
			match := slices.IndexFunc(patterns, func(pattern *regexp.Regexp) bool { return pattern != nil && pattern.MatchString(tensor.Name) })
			if match < 0 {
				continue
			}
			if gpu := slices.Index(p.gpus, p.overrides[match].Device); gpu >= 0 {
				memory.GPUs[gpu] -= tensor.Bytes
			}
			switch layer, isExpert := gguf.LayerOf(tensor.Name); {
			case tensor.Name == "output.weight":
				info.OutputBytes = 0
			case layer < 0 || layer >= len(info.Layers):
			case isExpert:
				info.Layers[layer].ExpertBytes -= tensor.Bytes
				fallthrough
			default:
				info.Layers[layer].WeightBytes -= tensor.Bytes
			}
		}
	}
	return &info, memory, nil
}
