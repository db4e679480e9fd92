package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"verbatim/internal/config"
)

func parse(line string, environment map[string]string) (*settings, error) {
	return parseSettings(strings.Fields(line), environment)
}

func TestSpellingsOfFlags(t *testing.T) {
	for _, line := range []string{
		"--model m --ctx-size 99 --parallel 2 --gpu-layers all --tensor-split 3,1",
		"-m m -c 99 -np 2 -ngl all -ts 3/1",
		"-model=m -ctx-size=99 -np=2 --n-gpu-layers=all -ts=3,1",
	} {
		s, err := parse(line, nil)
		if err != nil || s.Models[0].Path != "m" || s.Defaults.ContextSize != 99 || s.Defaults.Parallel != 2 || s.Defaults.GPULayers != math.MaxInt32 || !slices.Equal(s.Defaults.Split, []float32{3, 1}) {
			t.Errorf("%s: got %+v, %v", line, s, err)
		}
	}
}

func TestPlacementFlags(t *testing.T) {
	s, err := parse(`-m m -ncmoe 7 -ub 128 -ot blk\.\d{1,2}\.ffn=CPU,exps=CUDA1 -ot output=cpu --rpc a:1,b:2,a:1,`, nil)
	if err != nil {
		t.Fatal(err)
	}
	m := s.Models[0]
	want := []config.Override{{Pattern: `blk\.\d{1,2}\.ffn`, Device: "CPU"}, {Pattern: "exps", Device: "CUDA1"}, {Pattern: "output", Device: "cpu"}}
	if m.CPUExpertLayers != 7 || m.PassSize != 128 || !slices.Equal(m.Overrides, want) || !slices.Equal(m.RPC, []string{"a:1", "b:2"}) {
		t.Errorf("got %+v", m)
	}
}

func TestAFlagWinsOverItsVariable(t *testing.T) {
	s, err := parse("--model m --port 1", map[string]string{"VERBATIM_PORT": "2", "VERBATIM_CTX_SIZE": "99", "VERBATIM_HF": "a/b"})
	if err != nil || s.Port != 1 || s.Defaults.ContextSize != 99 || len(s.Models) != 1 {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestModelsKeepTheirOrderAndAliases(t *testing.T) {
	for line, want := range map[string]string{
		"-m a --hf o/b -m c,d":          "a= o/b= c,d= ",
		"-m a -a x -hf o/b -a y":        "a=x o/b=y ",
		"-m a -a x -a y":                "a=y ",
		"--model= --hf o/b":             "o/b= ",
		"--models-dir f --models-dir g": "",
	} {
		s, err := parse(line, map[string]string{"VERBATIM_MODEL": "set aside"})
		if err != nil {
			t.Fatalf("%s: %v", line, err)
		}
		got := ""
		for _, model := range s.Models {
			got += model.Path + model.Hub + "=" + model.Name + " "
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for line, word := range map[string]string{
		"": "--model", "m.gguf": "--model", "-m m --hf a/b -a x": "--alias", "-m m --nonsense": "nonsense",
		"-m m --parallel 0": "--parallel", "-m m --port 70000": "--port", "-m m -ctk q3": "--cache-type-k",
		"-m m --api-key=": "--api-key", "-m m --tool-parser x": "hermes", "-m m -ngl many": "--gpu-layers",
		"-m m --engine new": "--engine", "-m m -ot exps": "PATTERN=DEVICE", "-m m --rpc host": "HOST:PORT", "-m m --rpc host:0": "HOST:PORT",
		"-m m -ub -1": "--ubatch-size", "-m m -ncmoe -2": "--n-cpu-moe",
		"-m m -ts 0,0": "--tensor-split", "-m m --chat-template-kwargs [1]": "--chat-template-kwargs",
	} {
		if _, err := parse(line, nil); err == nil || !strings.Contains(err.Error(), word) {
			t.Errorf("%q: got %v, want an error with %q", line, err, word)
		}
	}
}

func TestCommandLinesFromModelCards(t *testing.T) {
	s, err := parse("-m m --jinja -ngl 99 -fa -sm layer --temp 0.6 --top-k 20 --top_p 0.95 --min-p 0 --presence-penalty 1.5 -c 40960 -n 32768 "+
		"--no-context-shift --reasoning-format deepseek --metrics -np -1 --seed -1 --dry-multiplier 0.0 -r Q: -rea off -cb --cache-reuse 256", nil)
	if err != nil {
		t.Fatal(err)
	}
	m := s.Defaults
	got := fmt.Sprint(m.FlashAttention, *m.Defaults.Temperature, *m.Defaults.TopK, *m.Defaults.TopP, *m.Defaults.MinP, *m.Defaults.PresencePenalty,
		*m.MaxTokens, m.Parallel, m.Defaults.Seed, m.DefaultStop, *m.Thinking)
	if want := "on0.6 20 0.95 0 1.5 32768 4 <nil> [Q:] false"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if s, err = parse("-hf a/b:Q8_0 -hff c.gguf -a -np -t4", nil); err != nil || s.Models[0].Hub != "a/b:c.gguf" || s.Models[0].Name != "-np" || s.Defaults.Threads != 4 {
		t.Errorf("got %+v, %v", s, err)
	}
	if s, err = parse("-m m -md d --draft-max 16 -ngld 99", nil); err != nil || s.Models[0].DraftPath != "d" {
		t.Errorf("got %+v, %v", s, err)
	}
	for _, line := range []string{"-otd d", "--lora-scaled l", "--lora-scaled l:NaN", "--mlock", "--context-shift", "--mirostat 2", "--temp hot", "--top-k 1.5", "-sm row", "--no-jinja", "-j {}"} {
		name := strings.Fields(line)[0]
		if _, err := parse("-m m "+line, nil); err == nil || !strings.Contains(err.Error(), cmp.Or(otherNames[name], name)) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestLlamaServersVariablesComeAfterOurs(t *testing.T) {
	s, err := parse("--port 1", map[string]string{
		"LLAMA_ARG_MODEL": "m", "LLAMA_ARG_PORT": "2", "LLAMA_ARG_CTX_SIZE": "3", "VERBATIM_CTX_SIZE": "4", "LLAMA_ARG_N_PARALLEL": "5",
		"LLAMA_API_KEY": "key", "LLAMA_ARG_N_GPU_LAYERS": "6", "LLAMA_ARG_FLASH_ATTN": "1", "LLAMA_ARG_MMAP": "off", "LLAMA_ARG_JINJA": "on",
		"LLAMA_ARG_MLOCK": "0", "LLAMA_ARG_WEBUI": "false", "LLAMA_ARG_ENDPOINT_METRICS": "1", "LLAMA_PREFIX": "not a flag",
	})
	if err != nil {
		t.Fatal(err)
	}
	m := s.Models[0]
	if got := fmt.Sprintln(m.Path, s.Port, m.ContextSize, m.Parallel, s.APIKeys, m.GPULayers, m.FlashAttention, m.NoMap, s.NoPage); got != "m 1 4 5 [key] 6 on true true\n" {
		t.Errorf("got %s", got)
	}
	if _, err := parse("-m m", map[string]string{"LLAMA_ARG_SSL_KEY_FILE": "key.pem"}); err == nil || !strings.Contains(err.Error(), "LLAMA_ARG_SSL_KEY_FILE") {
		t.Errorf("got %v", err)
	}
}

func TestAdaptersAndProjectors(t *testing.T) {
	for _, line := range []string{
		"-m m --mmproj p --lora a,b --lora-scaled c:d:0.5",
		"-m m -mm p --lora a --lora=b --lora-scaled c:d 0.5",
	} {
		s, err := parse(line, nil)
		want := []config.Adapter{{Path: "a", Scale: 1}, {Path: "b", Scale: 1}, {Path: "c:d", Scale: 0.5}}
		if err != nil || s.Models[0].Projector.Named != "p" || !slices.Equal(s.Models[0].Adapters, want) {
			t.Errorf("%s: got %+v, %v", line, s, err)
		}
	}
	for _, scaled := range []string{"a", "a:much", "a:NaN", ":1"} {
		if _, err := parse("-m m --lora-scaled "+scaled, nil); err == nil || !strings.Contains(err.Error(), "FILE:SCALE") {
			t.Errorf("%s: got %v", scaled, err)
		}
	}
}
