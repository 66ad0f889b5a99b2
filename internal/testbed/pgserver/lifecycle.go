package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
)

const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT

	startTimeout = 2 * time.Minute
	killTimeout  = 10 * time.Second
	pollInterval = 10 * time.Millisecond
)

var (
	errPortTaken = errors.New("the port is taken")
	errExited    = errors.New("the server exited")
)

// Stop shuts the server down cleanly and keeps its data. Logical replication clients
// can delay this; if ctx ends first, the shutdown goes on and Crash cuts it short.
func (s *Server) Stop(ctx context.Context) error { return s.shutDown(ctx, fastShutdown) }

// Crash stops the server without a checkpoint, so that Resume goes through crash recovery.
func (s *Server) Crash(ctx context.Context) error { return s.shutDown(ctx, immediateShutdown) }

// Resume starts a stopped server again on the same port. It leaves a running one alone.
func (s *Server) Resume(ctx context.Context) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	switch {
	case s.closed:
		return errors.New("resume PostgreSQL: the server is closed")
	case s.postmaster.Load().running():
		return nil
	}
	if err := s.launch(ctx); err != nil {
		return fmt.Errorf("resume PostgreSQL on port %d: %w", s.port, err)
	}
	return nil
}

// Close stops the server and deletes its data. Closing twice is harmless.
func (s *Server) Close() error {
	// Before the lock, to release a Stop that is waiting for clients.
	s.abort()
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if s.closed {
		return nil
	}
	s.closed = true
	s.abort()
	return s.workspace.remove()
}

func (s *Server) shutDown(ctx context.Context, mode syscall.Signal) error {
	s.lifecycle.Lock()
	defer s.lifecycle.Unlock()
	if err := s.postmaster.Load().end(ctx, mode); err != nil {
		return fmt.Errorf("stop PostgreSQL on port %d: %w", s.port, err)
	}
	return nil
}

// abort kills only as a last resort, since a killed postmaster leaks its shared memory.
func (s *Server) abort() {
	ctx, cancel := context.WithTimeout(context.Background(), killTimeout)
	defer cancel()
	if postmaster := s.postmaster.Load(); postmaster.end(ctx, immediateShutdown) != nil {
		_ = postmaster.end(context.Background(), syscall.SIGKILL)
	}
}

func (s *Server) launch(ctx context.Context) error {
	log, err := os.OpenFile(s.workspace.logFile(), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	earlierLog := s.Log()

	cmd := s.owner.command(context.WithoutCancel(ctx), s.install.program("postgres"), "-D", s.DataDir(), "-p", strconv.Itoa(s.port))
	cmd.Stdout, cmd.Stderr = log, log
	postmaster, err := spawn(cmd)
	if err != nil {
		return err
	}
	s.postmaster.Store(postmaster)

	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = await.Poll(ctx, pollInterval, func() (bool, error) {
		if !postmaster.running() {
			return false, errExited
		}
		return s.reportsReady(postmaster.Pid), nil
	})
	if err == nil {
		return nil
	}
	s.abort()
	newLog := strings.TrimPrefix(s.Log(), earlierLog)
	if strings.Contains(newLog, "Address already in use") {
		err = errPortTaken
	}
	return fmt.Errorf("%w; its log:\n%s", err, newLog)
}

// reportsReady reads postmaster.pid as pg_ctl does. Connecting could reach another server on the port.
func (s *Server) reportsReady(pid int) bool {
	const pidLine, statusLine = 0, 7
	text, _ := os.ReadFile(filepath.Join(s.DataDir(), "postmaster.pid"))
	lines := strings.Split(string(text), "\n")
	if len(lines) <= statusLine || lines[pidLine] != strconv.Itoa(pid) {
		return false
	}
	return strings.TrimSpace(lines[statusLine]) == "ready"
}
