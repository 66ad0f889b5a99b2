//go:build !linux

package pgserver

import "syscall"

// dieWithParent has no parent-death signal to use here. The server stays in
// the parent's process group, so that at least Ctrl-C reaches it.
func dieWithParent(*syscall.SysProcAttr) {}
