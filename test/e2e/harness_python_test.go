package e2e

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/gofrs/flock"
)

// runPython runs testdata/SCRIPT with the packages of testdata/requirements/NAME.txt, and returns what it prints.
func runPython(t testing.TB, requirements, script string, args ...string) []byte {
	t.Helper()
	python := pythonWith(t, requirements)
	return runTool(t, python, append([]string{filepath.Join("testdata", script)}, args...)...)
}

// pythonWith returns the interpreter of a virtual environment in .cache/, which it makes if the requirements are new.
func pythonWith(t testing.TB, name string) string {
	t.Helper()
	skipIfShort(t, "Python")
	// Debian ships python3 without the module that makes environments.
	if err := exec.Command("python3", "-c", "import venv, ensurepip").Run(); err != nil {
		if os.Getenv("CI") != "true" {
			t.Skipf("python3 or its venv module is missing: %v", err)
		}
		t.Fatalf("CI needs python3 and its venv module: %v", err)
	}
	requirements := filepath.Join("testdata", "requirements", name+".txt")
	wanted, err := os.ReadFile(requirements)
	must(t, err)
	folder := filepath.Join(repoRoot, ".cache", "python", name)
	must(t, os.MkdirAll(filepath.Dir(folder), 0o755))
	lock := flock.New(folder + ".lock")
	must(t, lock.Lock())
	defer lock.Close()

	python, stamp := filepath.Join(folder, "bin", "python"), filepath.Join(folder, "installed.txt")
	installed, _ := os.ReadFile(stamp) // absent unless an installation has finished
	if _, err := os.Stat(python); err != nil || !bytes.Equal(installed, wanted) {
		runTool(t, "python3", "-m", "venv", "--clear", folder)
		runTool(t, python, "-m", "pip", "install", "--quiet", "--no-compile", "--disable-pip-version-check", "-r", requirements)
		must(t, os.WriteFile(stamp, wanted, 0o644))
	}
	return python
}

func runTool(t testing.TB, program string, args ...string) []byte {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 3*patience)
	defer cancel()
	var complaints bytes.Buffer
	command := exec.CommandContext(ctx, program, args...)
	command.Env = append(os.Environ(), "PYTHONUTF8=1", "no_proxy=127.0.0.1,"+os.Getenv("no_proxy")+","+os.Getenv("NO_PROXY"), "HF_HUB_DISABLE_TELEMETRY=1")
	command.Stderr, command.SysProcAttr = &complaints, childAttributes
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%.300s: %v\n%s%s", command, err, output, &complaints)
	}
	return output
}
