package e2e

import "syscall"

// A test binary that times out runs no clean-up.
func init() { childAttributes = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
