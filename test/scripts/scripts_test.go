// Package scripts checks the build's scripts, with stand-ins for the machine's tools.
package scripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// toolbox is a folder for PATH that has only the usual shell utilities, and the given scripts.
func toolbox(t *testing.T, scripts map[string]string) string {
	t.Helper()
	folder := t.TempDir()
	for _, name := range []string{"sed", "head", "tail", "grep", "sort", "uname", "mkdir", "rm", "mv", "cp", "find"} {
		path, err := exec.LookPath(name)
		if err == nil {
			err = os.Symlink(path, filepath.Join(folder, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, script := range scripts {
		write(t, filepath.Join(folder, name), "#!/bin/sh\n"+script+"\n")
	}
	return folder
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

// run returns the last line that a script of build/ prints, or all of them if it fails.
func run(t *testing.T, environment []string, script string, args ...string) string {
	t.Helper()
	path := filepath.Join("..", "..", "build", script)
	if _, err := os.Stat(path); err != nil { // which also ties go test's cache to the script
		t.Fatal(err)
	}
	command := exec.Command(path, args...)
	command.Env = environment
	output, err := command.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return "failed: " + text
	}
	return text[strings.LastIndex(text, "\n")+1:]
}

func TestArmFlagsComeFromTheFeatures(t *testing.T) {
	for features, want := range map[string]string{
		"fp asimd aes crc32":                         "-march=armv8-a",
		"fp asimd atomics asimdhp asimddp":           "-march=armv8.2-a+dotprod+fp16",
		"fp asimd asimdhp asimddp sve2 svei8mm i8mm": "-march=armv8.2-a+dotprod+fp16+i8mm",
	} {
		cpuinfo := write(t, filepath.Join(t.TempDir(), "cpuinfo"), strings.Repeat("processor\t: 0\nFeatures\t: "+features+"\n", 2))
		if got := run(t, os.Environ(), "cpu-flags.sh", "Linux/aarch64", cpuinfo); got != want {
			t.Errorf("%s: got %q, want %q", features, got, want)
		}
	}
}

func TestCUDAIsBuiltForTheCardsThatArePresent(t *testing.T) {
	for cards, want := range map[string]string{
		`9.0\n9.0`:                 "90-real",
		`12.0\n8.9`:                "89-real;120-real",
		`13.0`:                     "120-virtual",
		`6.1`:                      "is too new for a card",
		`NVIDIA-SMI has no driver`: "75-virtual;89-real;90-real;120-real",
	} {
		tools := toolbox(t, map[string]string{"nvcc": `printf 'compute_%s\n' 75 89 90 120`, "nvidia-smi": "printf '" + cards + `\n'`})
		if got := run(t, []string{"PATH=" + tools}, "cuda-architectures.sh", "nvcc"); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", cards, got, want)
		}
	}
}

func TestWhereAnAddedEngineComesFrom(t *testing.T) {
	current, old := t.TempDir(), t.TempDir()
	current, _ = filepath.EvalSymlinks(current)
	for prefix, header := range map[string]string{current: "llama_model_n_embd_out", old: ""} {
		write(t, filepath.Join(prefix, "include", "llama.h"), header)
		write(t, filepath.Join(prefix, "include", "ggml-backend.h"), "")
	}
	installs := `case "$*" in *llama.cpp=*=cuda*) cp -R ` + current + ` "$5" ;; *) exit 1 ;; esac`
	for name, c := range map[string]struct {
		tools    map[string]string
		variable string
		want     string
	}{
		"named":           {map[string]string{"pkg-config": "echo " + old}, "LLAMA_PREFIX=" + current, current},
		"named, and old":  {nil, "LLAMA_PREFIX=" + old, "failed: no newer than the bundled engine"},
		"pkg-config":      {map[string]string{"pkg-config": "echo " + current, "conda": "exit 1"}, "", current},
		"Homebrew":        {map[string]string{"pkg-config": "echo " + old, "brew": "echo " + current}, "", current},
		"a GPU's build":   {map[string]string{"pkg-config": "echo " + old, "mamba": installs}, "BACKEND=cuda", "llama"},
		"nothing":         {map[string]string{"pkg-config": "echo " + old}, "", "failed: install micromamba, mamba or conda"},
		"a wrong backend": {nil, "BACKEND=opencl", "failed: cpu, cuda or vulkan"},
	} {
		got := run(t, []string{"PATH=" + toolbox(t, c.tools), c.variable}, "engine.sh", t.TempDir())
		message, wantsFailure := strings.CutPrefix(c.want, "failed: ")
		failsSo := wantsFailure && strings.HasPrefix(got, "failed: ") && strings.Contains(got, message)
		if got != c.want && !failsSo {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
