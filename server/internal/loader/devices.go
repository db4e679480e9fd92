package loader

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"verbatim/internal/config"
	"verbatim/internal/machine"
	"verbatim/runtime/llama"
)

// placement is the devices that a model may use.
type placement struct {
	gpus      []llama.Device
	mainGPU   int
	overrides []llama.Override
	whyNoGPU  string // empty if none could be expected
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
	if folder := filepath.Dir(program); filepath.Base(folder) == "engine" && len(usableGPUs(llama.Devices())) == 0 {
		for _, backend := range []string{"cuda", "vulkan"} {
			if _, err := os.Stat(filepath.Join(folder, "..", "lib", "libggml-"+backend+".so")); err == nil {
				problems = append(problems, "the added engine finds no GPU, and cannot use the bundled one's back end; give --engine bundled, or run make engine BACKEND="+backend)
			}
		}
	}
	return problems, nil
}

// findGPUs loads the back ends, and connects to the RPC servers. Problems say why a back end gives no GPU.
func findGPUs(s *config.Model) (gpus []llama.Device, problems []string, err error) {
	if problems, err = loadBackends(s); err != nil {
		return nil, nil, err
	}
	for _, address := range s.RPC {
		if err := llama.Connect(address); err != nil {
			return nil, nil, fmt.Errorf("--rpc: %w", err)
		}
	}
	return usableGPUs(llama.Devices()), problems, nil
}

// usableGPUs keeps to one back end on this machine, since CUDA and Vulkan both list one card, and prefers cards with
// memory of their own. Remote devices come first, so that the logits need not cross the network. Flags count GPUs
// in this order.
func usableGPUs(devices []llama.Device) []llama.Device {
	remote := slices.DeleteFunc(slices.Clone(devices), func(d llama.Device) bool { return !d.Remote })
	gpus := slices.DeleteFunc(slices.Clone(devices), func(d llama.Device) bool { return !d.GPU || d.Remote })
	for _, secondBest := range []func(llama.Device) bool{
		func(d llama.Device) bool { return d.SharesMemory && d.Backend == "Vulkan" },
		func(d llama.Device) bool { return d.SharesMemory },
		func(d llama.Device) bool { return d.Backend == "Vulkan" },
	} {
		if best := slices.DeleteFunc(slices.Clone(gpus), secondBest); len(best) > 0 {
			gpus = best
		}
	}
	return append(remote, gpus...)
}

// ListDevices names the engine, the GPUs in the order in which flags count them, and the CPU.
func ListDevices(s *config.Model) (string, error) {
	gpus, problems, err := findGPUs(s)
	if err != nil {
		return "", err
	}
	var list strings.Builder
	for i, gpu := range gpus {
		fmt.Fprintf(&list, "GPU %d: %s (%s), %d of %d MiB free\n", i, gpu.Name, gpu.Description, gpu.Free>>20, gpu.Total>>20)
	}
	fmt.Fprintln(&list, describeCPU(machine.Cores(), false))
	for _, problem := range problems {
		fmt.Fprintln(&list, "not usable:", problem)
	}
	fmt.Fprintln(&list, "engine:", llama.Name())
	return list.String(), nil
}

func place(s *config.Model) (p placement, err error) {
	gpus, problems, err := findGPUs(s)
	if err != nil {
		return p, err
	}
	if p, err = chooseGPUs(s, gpus, strings.Join(problems, "; ")); err != nil {
		return p, err
	}
	devices := llama.Devices()
	cpu := slices.IndexFunc(devices, func(d llama.Device) bool { return !d.GPU })
	if cpu < 0 {
		return p, fmt.Errorf("%s has no CPU back end", llama.Name())
	}
	p.overrides, err = findOverrides(s.Overrides, devices[cpu], p.gpus)
	return p, err
}

// chooseGPUs applies the flags. Problem says why installed back ends gave no GPU.
func chooseGPUs(s *config.Model, gpus []llama.Device, problem string) (placement, error) {
	asked := s.GPULayers > 0 || len(s.Split) > 0 || s.MainGPU != config.Automatic
	switch {
	case s.GPULayers == 0:
		return placement{}, nil
	case len(gpus) == 0 && asked && problem == "": // command lines from model cards ask for a GPU on every machine
		return placement{whyNoGPU: "no GPU back end is installed (make engine BACKEND=cuda, make cuda or make vulkan adds one)"}, nil
	case len(gpus) == 0 && asked:
		return placement{}, fmt.Errorf("a GPU was asked for, but %s; --gpu-layers 0 runs on the CPU", problem)
	case len(gpus) == 0:
		return placement{whyNoGPU: problem}, nil
	case s.MainGPU >= len(gpus) || len(s.Split) > len(gpus):
		return placement{}, fmt.Errorf("--main-gpu or --tensor-split names a GPU beyond the %d that --list-devices shows", len(gpus))
	case s.MainGPU != config.Automatic && len(s.Split) == 0:
		return placement{gpus: gpus[s.MainGPU : s.MainGPU+1]}, nil
	}
	return placement{gpus: gpus, mainGPU: max(0, s.MainGPU)}, nil
}
