package main

import (
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/jedib0t/go-pretty/v6/text"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// inForeground is false after `pgratchet run &` at a prompt, or Ctrl-Z and bg.
func inForeground(terminal *os.File) bool {
	group, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err != nil || group == unix.Getpgrp()
}

// ownsJob reports whether a shell has started this process as a job of its own. In a script or under make,
// even a command that was started with & is in the foreground, beside others that print.
func ownsJob() bool { return unix.Getpgrp() == os.Getpid() }

// awaited is ownsJob for a command that ends by itself. A script that goes on beside one takes its input away.
func (a *app) awaited() bool {
	input, isFile := a.stdin.(*os.File)
	return ownsJob() || (isFile && isTerminal(input))
}

// screen is a terminal's size. The zero value is no limit.
type screen struct{ width, height int }

func screenOf(stream io.Writer) (size screen) {
	if file, isFile := stream.(*os.File); isFile {
		size.width, size.height, _ = term.GetSize(int(file.Fd()))
	}
	return size
}

// fit cuts a text down to the screen, and leaves the last line to the cursor.
func (s screen) fit(page string) string {
	if s.width == 0 || s.height < 2 {
		return page
	}
	lines := strings.Split(strings.TrimSuffix(page, "\n"), "\n")
	if room := s.height - 1; len(lines) > room {
		lines = append(lines[:room-1], "…")
	}
	for i, line := range lines {
		lines[i] = text.Snip(text.ProcessCRLF(strings.ReplaceAll(line, "\t", " ")), s.width, "…")
	}
	return strings.Join(lines, "\n") + "\n"
}

// foregroundOutput drops what is drawn from the background, where it would erase what the shell prints.
type foregroundOutput struct {
	file *os.File
	// left stays set, since the lines to erase are no longer the last.
	left atomic.Bool
}

func (o *foregroundOutput) hasLeft() bool {
	if !inForeground(o.file) {
		o.left.Store(true)
	}
	return o.left.Load()
}

func (o *foregroundOutput) Write(data []byte) (int, error) {
	if o.hasLeft() {
		return len(data), nil
	}
	return o.file.Write(data)
}

// logOutput leads above the bars for as long as they are drawn.
type logOutput struct {
	terminal *foregroundOutput
	above    io.Writer
}

func (o logOutput) Write(data []byte) (int, error) {
	if o.terminal.hasLeft() {
		return o.terminal.file.Write(data)
	}
	return o.above.Write(data)
}
