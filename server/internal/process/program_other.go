//go:build !linux

package process

import (
	"os"
	"os/exec"
)

func ownProgram() (*exec.Cmd, error) {
	path, err := os.Executable()
	return workerCommand(path), err
}

func workerCommand(path string) *exec.Cmd { return exec.Command(path) }
