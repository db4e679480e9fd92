//go:build !linux

package process

import (
	"os"
	"os/exec"
)

func ownProgram() (*exec.Cmd, error) {
	path, err := os.Executable()
	return exec.Command(path), err
}
