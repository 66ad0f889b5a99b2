package pgserver

import (
	"net"
	"net/url"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
)

const (
	loopback  = "127.0.0.1"
	superuser = "postgres"
)

// Server is one throwaway cluster. Its methods are safe for concurrent use.
type Server struct {
	install   Install
	owner     account
	workspace workspace
	password  string
	port      int

	lifecycle  sync.Mutex // held through every start and shutdown
	closed     bool
	postmaster atomic.Pointer[process] // the latest one, which may have exited
}

// URL returns the superuser's connection URL for a database.
func (s *Server) URL(database string) string {
	user := url.User(superuser)
	if s.password != "" {
		user = url.UserPassword(superuser, s.password)
	}
	address := url.URL{Scheme: "postgresql", User: user, Host: loopbackAddress(s.port), Path: "/" + database}
	return address.String()
}

// Port returns the loopback port, which stays the same across restarts.
func (s *Server) Port() int { return s.port }

// Install returns the installation that the server runs from.
func (s *Server) Install() Install { return s.install }

// DataDir returns the cluster's data directory.
func (s *Server) DataDir() string { return s.workspace.dataDir() }

// Log returns everything the server has logged, across restarts. It is empty after Close.
func (s *Server) Log() string {
	text, _ := os.ReadFile(s.workspace.logFile())
	return string(text)
}

// PID returns the postmaster's process ID, or 0 while the server is not running.
func (s *Server) PID() int {
	if postmaster := s.postmaster.Load(); postmaster.running() {
		return postmaster.Pid
	}
	return 0
}

func loopbackAddress(port int) string {
	return net.JoinHostPort(loopback, strconv.Itoa(port))
}
