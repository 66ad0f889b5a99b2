package pg

import "syscall"

// childAttributes end a child with this process. No lookout would watch the locks of one that lived on.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
