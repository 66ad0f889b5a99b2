package pgserver

import "syscall"

func dieWithParent(attributes *syscall.SysProcAttr) {
	attributes.Pdeathsig = immediateShutdown
	// Ctrl-C then reaches only the parent, which can still use the server while it winds down.
	attributes.Setpgid = true
}
