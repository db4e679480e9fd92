package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"verbatim/internal/budget"
	"verbatim/internal/flash"
	"verbatim/internal/machine"
	"verbatim/models"
	"verbatim/runtime/llama"
)

// placement is a plan for memory, and the GPUs that it uses.
type placement struct {
	budget.Plan
	gpus     []llama.Device
	mainGPU  int
	whyNoGPU string // empty if none could be expected
}

// loadBackends never looks in the working directory, where anyone may have left a library.
func loadBackends(s *settings) (problems []string, err error) {
	if s.backendDir != "" {
		problems, err = llama.LoadBackends(s.backendDir)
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

func listDevices(s *settings) error {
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

func place(s *settings, info *models.Info) (p placement, err error) {
	problems, err := loadBackends(s)
	if err != nil {
		return p, err
	}
	p, err = chooseGPUs(s, usableGPUs(llama.Devices()), strings.Join(problems, "; "))
	if err != nil {
		return p, err
	}
	wishes := budget.Wishes{
		ContextSize: s.contextSize, BatchSize: s.batchSize, Slots: s.parallel, KeyType: s.keyType, ValueType: s.valueType, FlashAttention: flash.Setting(s.flashAttention),
		CacheMiB: s.cacheRAM, GPULayers: int(s.gpuLayers), Split: s.split, ExpertsOnCPU: s.expertsOnCPU,
	}
	var memory budget.Memory
	if free, known := machine.FreeMemory(); known {
		memory.Free = free
	}
	for _, gpu := range p.gpus {
		memory.GPUs = append(memory.GPUs, gpu.Free)
		memory.Shared = gpu.SharesMemory
	}
	p.Plan, err = budget.Share(info, wishes, memory)
	if err == nil && len(p.gpus) > 0 && p.GPULayers == 0 {
		p.gpus = nil
		p.mainGPU = 0
		p.whyNoGPU = "no layer fits the GPU's free memory"
	}
	return p, err
}

// chooseGPUs applies the flags. Problem says why installed back ends gave no GPU.
func chooseGPUs(s *settings, gpus []llama.Device, problem string) (placement, error) {
	asked := s.gpuLayers > 0 || len(s.split) > 0 || s.mainGPU != automatic
	switch {
	case s.gpuLayers == 0:
		return placement{}, nil
	case len(gpus) == 0 && asked:
		return placement{}, fmt.Errorf("a GPU was asked for, but %s; --gpu-layers 0 runs on the CPU", cmp.Or(problem, "no GPU back end is installed (make cuda or make vulkan builds one)"))
	case len(gpus) == 0:
		return placement{whyNoGPU: problem}, nil
	case s.mainGPU >= len(gpus) || len(s.split) > len(gpus):
		return placement{}, fmt.Errorf("--main-gpu or --tensor-split names a GPU beyond the %d that --list-devices shows", len(gpus))
	case s.mainGPU != automatic && len(s.split) == 0:
		return placement{gpus: gpus[s.mainGPU : s.mainGPU+1]}, nil
	}
	return placement{gpus: gpus, mainGPU: max(0, s.mainGPU)}, nil
}

// layerCount is the value of --gpu-layers.
type layerCount int

func (n *layerCount) Type() string { return "layers" }

func (n *layerCount) String() string {
	if *n == automatic {
		return "auto"
	}
	return strconv.Itoa(int(*n))
}

func (n *layerCount) Set(text string) error {
	count, err := strconv.Atoi(text)
	switch {
	case text == "auto":
		count = automatic
	case text == "all":
		count = math.MaxInt32
	case err != nil || count < automatic:
		return errors.New("must be a number, all or auto")
	}
	*n = layerCount(count)
	return nil
}

// shares is the value of --tensor-split.
type shares []float32

func (s *shares) Type() string   { return "shares" }
func (s *shares) String() string { return strings.Trim(fmt.Sprint(*s), "[]") }

func (s *shares) Set(text string) error {
	*s = nil
	for _, field := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '/' || r == ' ' }) {
		share, err := strconv.ParseFloat(field, 32)
		if valid := err == nil && share >= 0 && share < 1e18; !valid {
			return fmt.Errorf("%q is not a share", field)
		}
		*s = append(*s, float32(share))
	}
	if cmp.Or(*s...) == 0 {
		return errors.New("some GPU must have a share")
	}
	return nil
}
