package process

import (
	"os/exec"
	"syscall"
)

// ownProgram is the program that is running, even if an upgrade has since replaced its file.
func ownProgram() (*exec.Cmd, error) {
	command := exec.Command("/proc/self/exe")
	// A worker that is suspended when the front dies must wake, in order to see its pipe close.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT}
	return command, nil
}
