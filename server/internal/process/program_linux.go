package process

import (
	"os/exec"
	"syscall"
)

// ownProgram is the program that is running, even if an upgrade has since replaced its file.
func ownProgram() (*exec.Cmd, error) { return workerCommand("/proc/self/exe"), nil }

func workerCommand(path string) *exec.Cmd {
	command := exec.Command(path)
	// A worker that is suspended when the front dies must wake, in order to see its pipe close.
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGCONT}
	return command
}
