package main

import (
	"math"
	"slices"
	"strings"
	"testing"

	"verbatim/runtime/llama"
)

func parse(line string, environment map[string]string) (*settings, error) {
	return parseSettings(strings.Fields(line), func(name string) string { return environment[name] })
}

func TestSpellingsOfFlags(t *testing.T) {
	for _, line := range []string{
		"--model m --ctx-size 99 --parallel 2 --gpu-layers all --tensor-split 3,1",
		"-m m -c 99 -np 2 -ngl all -ts 3/1",
		"-model=m -ctx-size=99 -np=2 --n-gpu-layers=all -ts=3,1",
	} {
		s, err := parse(line, nil)
		if err != nil || s.model != "m" || s.contextSize != 99 || s.parallel != 2 || s.gpuLayers != math.MaxInt32 || !slices.Equal(s.split, shares{3, 1}) {
			t.Errorf("%s: got %+v, %v", line, s, err)
		}
	}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	s, err := parse("--model m --port 1", map[string]string{"VERBATIM_PORT": "2", "VERBATIM_CTX_SIZE": "99", "VERBATIM_HF": "a/b"})
	if err != nil || s.port != 1 || s.contextSize != 99 || s.hub != "" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for line, word := range map[string]string{
		"": "--model", "m.gguf": "--model", "-m m --hf a/b": "one model", "-m m --nonsense": "nonsense",
		"-m m --parallel 0": "--parallel", "-m m --port 70000": "--port", "-m m -ctk q3": "--cache-type-k",
		"-m m --api-key=": "--api-key", "-m m --tool-parser x": "hermes", "-m m -ngl many": "--gpu-layers",
		"-m m -ts 0,0": "--tensor-split", "-m m --chat-template-kwargs [1]": "--chat-template-kwargs",
	} {
		if _, err := parse(line, nil); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%q: got %v, want an error with %q", line, err, word)
		}
	}
}

func TestChoosingGPUs(t *testing.T) {
	devices := []llama.Device{
		{Name: "CPU", SharesMemory: true},
		{Name: "Vulkan0", Backend: "Vulkan", GPU: true, SharesMemory: true},
		{Name: "Vulkan1", Backend: "Vulkan", GPU: true},
		{Name: "CUDA0", Backend: "CUDA", GPU: true},
		{Name: "CUDA1", Backend: "CUDA", GPU: true},
	}
	for _, c := range []struct {
		flags   string
		devices int
		want    string
	}{
		{"", 5, "CUDA0 CUDA1"}, {"", 3, "Vulkan1"}, {"", 2, "Vulkan0"}, {"", 1, "no driver"},
		{"-mg 1", 5, "CUDA1"}, {"-mg 1 -ts 1,1", 5, "CUDA0 CUDA1"}, {"-ngl 0", 5, ""},
		{"-ngl 5", 1, "a GPU was asked for, but no driver; --gpu-layers 0 runs on the CPU"},
		{"-mg 2", 5, "--main-gpu or --tensor-split names a GPU beyond the 2 that --list-devices shows"},
	} {
		s, err := parse("-m m "+c.flags, nil)
		if err != nil {
			t.Fatal(err)
		}
		p, err := chooseGPUs(s, usableGPUs(devices[:c.devices]), "no driver")
		got := p.whyNoGPU
		for _, gpu := range p.gpus {
			got = strings.TrimSpace(got + " " + gpu.Name)
		}
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%q with %d devices: got %q, want %q", c.flags, c.devices, got, c.want)
		}
	}
}
