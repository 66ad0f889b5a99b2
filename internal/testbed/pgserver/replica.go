package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/await"
)

// Standby starts a physical standby of s and returns once it is streaming.
// It inherits the password and settings of s; options.Settings override the latter.
func (s *Server) Standby(ctx context.Context, options Options) (*Server, error) {
	standby, err := s.startFromBackup(ctx, options, func(standby *Server) error {
		return s.backUpTo(ctx, standby, "--write-recovery-conf")
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = await.Poll(ctx, pollInterval, func() (bool, error) {
		return standby.holds(ctx, "SELECT EXISTS (SELECT FROM pg_stat_wal_receiver WHERE status = 'streaming')")
	})
	if err != nil {
		err = fmt.Errorf("wait for the standby to stream: %w; its log:\n%s", err, standby.Log())
		return nil, errors.Join(err, standby.Close())
	}
	return standby, nil
}

// Clone starts a base backup of s as a primary with the same system identifier and timeline.
// It inherits as a standby does, and has no replication slots.
func (s *Server) Clone(ctx context.Context, options Options) (*Server, error) {
	return s.startFromBackup(ctx, options, func(clone *Server) error {
		if err := s.backUpTo(ctx, clone); err != nil {
			return err
		}
		// A backup of a standby would otherwise start as another standby.
		return os.RemoveAll(filepath.Join(clone.DataDir(), "standby.signal"))
	})
}

// Promote turns a standby into a primary and returns once it accepts writes.
func (s *Server) Promote(ctx context.Context) error {
	promoted, err := s.holds(ctx, "SELECT pg_promote()")
	if err != nil {
		return fmt.Errorf("promote the standby on port %d: %w", s.port, err)
	}
	if !promoted {
		return fmt.Errorf("the standby on port %d is still in recovery; its log:\n%s", s.port, s.Log())
	}
	return nil
}

func (s *Server) startFromBackup(ctx context.Context, options Options, backUp func(*Server) error) (*Server, error) {
	if len(options.InitdbArgs) > 0 || (options.Password != "" && options.Password != s.password) {
		return nil, errors.New("a base backup keeps the original's password and initdb choices; set only Options.Settings")
	}
	options.Password = s.password
	return create(ctx, s.install, options, backUp)
}

func (s *Server) backUpTo(ctx context.Context, replica *Server, extraArgs ...string) error {
	args := []string{"--pgdata", replica.DataDir(), "--dbname", s.URL("postgres"), "--checkpoint=fast", "--no-sync", "--no-password"}
	_, err := replica.owner.run(ctx, s.install.program("pg_basebackup"), append(args, extraArgs...)...)
	return err
}

func (s *Server) holds(ctx context.Context, condition string) (holds bool, err error) {
	conn, err := pgx.Connect(ctx, s.URL("postgres"))
	if err != nil {
		return false, err
	}
	defer conn.Close(ctx)
	err = conn.QueryRow(ctx, condition).Scan(&holds)
	return holds, err
}
