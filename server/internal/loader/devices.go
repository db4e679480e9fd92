package loader

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"verbatim/internal/config"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
	"verbatim/server/internal/budget"
)

// placement is a plan for memory, and the GPUs that it uses.
type placement struct {
	budget.Plan
	gpus     []llama.Device
	mainGPU  int
	whyNoGPU string // empty if none could be expected
}

// loadBackends never looks in the working directory, where anyone may have left a library.
func loadBackends(s *config.Model) (problems []string, err error) {
	if s.BackendDir != "" {
		problems, err = llama.LoadBackends(s.BackendDir)
		if err != nil {
			return nil, fmt.Errorf("--backend-dir: %w", err)
		}
		return problems, nil
	}
	program, err := os.Executable()
	if err == nil {
		program, err = filepath.EvalSymlinks(program)
	}
	if err == nil {
		problems, err = llama.LoadBackends(filepath.Join(filepath.Dir(program), "lib"))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		problems = append(problems, err.Error())
	}
	return problems, nil
}

// usableGPUs keeps to one back end, since CUDA and Vulkan both list one card, and prefers cards with memory of
// their own. Flags count GPUs in this order.
func usableGPUs(devices []llama.Device) []llama.Device {
	gpus := slices.DeleteFunc(slices.Clone(devices), func(d llama.Device) bool { return !d.GPU })
	for _, secondBest := range []func(llama.Device) bool{
		func(d llama.Device) bool { return d.SharesMemory },
		func(d llama.Device) bool { return d.Backend == "Vulkan" },
	} {
		if best := slices.DeleteFunc(slices.Clone(gpus), secondBest); len(best) > 0 {
			gpus = best
		}
	}
	return gpus
}

// ListDevices prints the GPUs in the order in which flags count them, and the CPU.
func ListDevices(s *config.Model) error {
	problems, err := loadBackends(s)
	if err != nil {
		return err
	}
	for i, gpu := range usableGPUs(llama.Devices()) {
		fmt.Printf("GPU %d: %s (%s), %d of %d MiB free\n", i, gpu.Name, gpu.Description, gpu.Free>>20, gpu.Total>>20)
	}
	fmt.Println(describeCPU(machine.Cores()))
	for _, problem := range problems {
		fmt.Println("not usable:", problem)
	}
	return nil
}

func place(s *config.Model, info *models.Info, room budget.Room) (p placement, err error) {
	problems, err := loadBackends(s)
	if err != nil {
		return p, err
	}
	p, err = chooseGPUs(s, usableGPUs(llama.Devices()), strings.Join(problems, "; "))
	if err != nil {
		return p, err
	}
	wishes := budget.Wishes{
		ContextSize: s.ContextSize, BatchSize: s.BatchSize, Slots: s.Parallel, KeyType: s.KeyType, ValueType: s.ValueType, FlashAttention: s.FlashAttention,
		CacheMiB: s.CacheRAM, GPULayers: s.GPULayers, Split: s.Split, ExpertsOnCPU: s.ExpertsOnCPU,
	}
	var memory budget.Memory
	if free, known := machine.FreeMemory(); known {
		memory.Free = free
	}
	for _, gpu := range p.gpus {
		memory.GPUs = append(memory.GPUs, gpu.Free)
		memory.Shared = gpu.SharesMemory
	}
	p.Plan, err = budget.ShareRoom(info, wishes, memory, room)
	if err == nil && len(p.gpus) > 0 && p.GPULayers == 0 {
		p.gpus = nil
		p.mainGPU = 0
		p.whyNoGPU = "no layer fits the GPU's free memory"
	}
	return p, err
}

// chooseGPUs applies the flags. Problem says why installed back ends gave no GPU.
func chooseGPUs(s *config.Model, gpus []llama.Device, problem string) (placement, error) {
	asked := s.GPULayers > 0 || len(s.Split) > 0 || s.MainGPU != config.Automatic
	switch {
	case s.GPULayers == 0:
		return placement{}, nil
	case len(gpus) == 0 && asked:
		return placement{}, fmt.Errorf("a GPU was asked for, but %s; --gpu-layers 0 runs on the CPU", cmp.Or(problem, "no GPU back end is installed (make cuda or make vulkan builds one)"))
	case len(gpus) == 0:
		return placement{whyNoGPU: problem}, nil
	case s.MainGPU >= len(gpus) || len(s.Split) > len(gpus):
		return placement{}, fmt.Errorf("--main-gpu or --tensor-split names a GPU beyond the %d that --list-devices shows", len(gpus))
	case s.MainGPU != config.Automatic && len(s.Split) == 0:
		return placement{gpus: gpus[s.MainGPU : s.MainGPU+1]}, nil
	}
	return placement{gpus: gpus, mainGPU: max(0, s.MainGPU)}, nil
}
