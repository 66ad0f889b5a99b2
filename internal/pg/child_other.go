//go:build !linux

package pg

import "syscall"

func childAttributes() *syscall.SysProcAttr { return nil }
