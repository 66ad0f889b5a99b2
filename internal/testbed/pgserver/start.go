package pgserver

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
)

// Ports come from below the ephemeral range, so that no outgoing
// connection takes the port of a stopped server before it resumes.
const (
	firstPort    = 10000
	portCount    = 22000
	portAttempts = 20
)

// Start creates a cluster and returns once it accepts connections.
// The context bounds only the start; the server runs until it is stopped or closed.
func Start(ctx context.Context, install Install, options Options) (*Server, error) {
	return create(ctx, install, options, func(s *Server) error { return s.initdb(ctx, options.InitdbArgs) })
}

// create starts a server on the data directory that populate fills.
func create(ctx context.Context, install Install, options Options, populate func(*Server) error) (_ *Server, err error) {
	owner, err := serverAccount()
	if err != nil {
		return nil, err
	}
	workspace, err := newWorkspace(owner)
	if err != nil {
		return nil, fmt.Errorf("make a directory for PostgreSQL: %w", err)
	}
	s := &Server{install: install, owner: owner, workspace: workspace, password: options.Password}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start PostgreSQL %d: %w", install.Major, err), s.Close())
		}
	}()
	if err := populate(s); err != nil {
		return nil, err
	}
	if err := appendSettings(s.DataDir(), options.Settings); err != nil {
		return nil, err
	}
	if err := s.launchOnPort(ctx, options.Settings["port"]); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Server) initdb(ctx context.Context, extraArgs []string) error {
	args := []string{"--pgdata", s.DataDir(), "--username", superuser, "--encoding=UTF8", "--locale=C", "--no-sync"}
	if s.password == "" {
		args = append(args, "--auth=trust")
	} else {
		file := s.workspace.passwordFile()
		defer os.Remove(file)
		if err := errors.Join(os.WriteFile(file, []byte(s.password+"\n"), 0o600), s.owner.own(file)); err != nil {
			return err
		}
		args = append(args, "--auth=scram-sha-256", "--pwfile", file)
	}
	if _, err := s.owner.run(ctx, s.install.program("initdb"), append(args, extraArgs...)...); err != nil {
		return err
	}
	return appendSettings(s.DataDir(), defaultSettings)
}

// launchOnPort picks a free port unless one is requested.
func (s *Server) launchOnPort(ctx context.Context, requested string) (err error) {
	if requested != "" {
		if s.port, err = strconv.Atoi(requested); err != nil {
			return fmt.Errorf("the port setting: %w", err)
		}
		return s.launch(ctx)
	}
	return onFreePort(func(port int) error {
		s.port = port
		return s.launch(ctx)
	})
}

// onFreePort tries another port whenever launch loses the race for one.
func onFreePort(launch func(port int) error) (err error) {
	for range portAttempts {
		port := firstPort + rand.IntN(portCount)
		var probe net.Listener
		if probe, err = net.Listen("tcp", loopbackAddress(port)); err != nil {
			continue
		}
		probe.Close()
		err = launch(port)
		if !errors.Is(err, errPortTaken) {
			return err
		}
	}
	return fmt.Errorf("no free port in %d attempts: %w", portAttempts, err)
}
