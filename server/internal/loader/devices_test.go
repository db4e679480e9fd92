package loader

import (
	"strings"
	"testing"

	"verbatim/internal/config"
	"verbatim/runtime/llama"
)

func TestChoosingGPUs(t *testing.T) {
	devices := []llama.Device{
		{Name: "CPU", SharesMemory: true},
		{Name: "Vulkan0", Backend: "Vulkan", GPU: true, SharesMemory: true},
		{Name: "Vulkan1", Backend: "Vulkan", GPU: true},
		{Name: "CUDA0", Backend: "CUDA", GPU: true},
		{Name: "CUDA1", Backend: "CUDA", GPU: true},
	}
	remote := llama.Device{Name: "RPC0", Backend: "RPC", GPU: true, Remote: true}
	if gpus := usableGPUs(append(devices[:3:3], remote)); len(gpus) != 2 || gpus[0] != remote {
		t.Errorf("beside an RPC server: got %+v", gpus)
	}
	const auto = config.Automatic
	for _, c := range []struct {
		layers, mainGPU int
		split           []float32
		devices         int
		want            string
	}{
		{auto, auto, nil, 5, "CUDA0 CUDA1"},
		{auto, auto, nil, 3, "Vulkan1"},
		{auto, auto, nil, 2, "Vulkan0"},
		{auto, auto, nil, 1, "no driver"},
		{auto, 1, nil, 5, "CUDA1"},
		{auto, 1, []float32{1, 1}, 5, "CUDA0 CUDA1"},
		{0, auto, nil, 5, ""},
		{5, auto, nil, 1, "a GPU was asked for, but no driver; --gpu-layers 0 runs on the CPU"},
		{auto, 2, nil, 5, "--main-gpu or --tensor-split names a GPU beyond the 2 that --list-devices shows"},
	} {
		s := &config.Model{GPULayers: c.layers, MainGPU: c.mainGPU, Split: c.split}
		p, err := chooseGPUs(s, usableGPUs(devices[:c.devices]), "no driver")
		got := p.whyNoGPU
		for _, gpu := range p.gpus {
			got = strings.TrimSpace(got + " " + gpu.Name)
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
