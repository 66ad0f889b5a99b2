package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

const (
	binary   = "bin/pgratchet"
	database = "shop"
)

// demo is what the steps share.
type demo struct {
	source, target side
	pooler         *pgserver.Pooler
	run, writer    *job
	cleanups       []func() error
}

// side is a server, and the variable through which pgratchet and the reader know its database.
type side struct {
	*pgserver.Server
	variable string
}

// value runs SQL that is not part of the story.
func (s side) value(ctx context.Context, database, sql string) (string, error) {
	output, err := s.Command(ctx, "psql", "--no-psqlrc", "--no-align", "--tuples-only", "-c", sql, database).CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", sql, err, output)
	}
	return strings.TrimSpace(string(output)), nil
}

func (d *demo) close() (err error) {
	for _, cleanup := range slices.Backward(d.cleanups) {
		err = errors.Join(err, cleanup())
	}
	return err
}

func (d *demo) startServer(ctx context.Context, variable string, major int) (side, error) {
	install, err := pgserver.LocateNearest(ctx, major)
	if err != nil {
		return side{}, err
	}
	server, err := pgserver.Start(ctx, install, pgserver.Options{})
	if err != nil {
		return side{}, err
	}
	d.cleanups = append(d.cleanups, server.Close)
	fmt.Printf("$ export %s=%s  # PostgreSQL %d\n", variable, server.URL(database), install.Major)
	started := side{server, variable}
	_, err = started.value(ctx, "postgres", "CREATE DATABASE "+database)
	return started, err
}

// pgratchet prepares the binary with the servers' pg_dump on its PATH, and none of the user's own settings.
func (d *demo) pgratchet(ctx context.Context, arguments ...string) *command {
	cmd := exec.CommandContext(ctx, binary, arguments...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
	path := []string{d.target.Install().BinDir, d.source.Install().BinDir, os.Getenv("PATH")}
	cmd.Env = append(cmd.Env, "PATH="+strings.Join(path, string(os.PathListSeparator)),
		d.source.variable+"="+d.source.URL(database), d.target.variable+"="+d.target.URL(database))
	return newCommand(cmd, "pgratchet", arguments)
}

func (d *demo) psql(ctx context.Context, on side, arguments ...string) *command {
	return d.psqlAt(ctx, on.variable, on.URL(database), arguments...)
}

func (d *demo) psqlAt(ctx context.Context, variable, url string, arguments ...string) *command {
	always := []string{"--no-psqlrc", "--set=ON_ERROR_STOP=1", "--pset=pager=off", "--pset=footer=off", "--dbname", url}
	return newCommand(d.target.Command(ctx, "psql", append(always, arguments...)...), "psql $"+variable, arguments)
}

func (d *demo) query(ctx context.Context, on side, sql string) error {
	return d.psql(ctx, on, "-c", sql).run()
}

// wait runs `pgratchet wait`, and cuts it short if the run ends.
func (d *demo) wait(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(d.run.alive, cancel)()
	return d.pgratchet(ctx, "wait", "--timeout", "5m").run()
}

// background starts a command that lasts until it is stopped or the demo ends.
func (d *demo) background(c *command) (*job, error) {
	started, err := c.start()
	if err != nil {
		return nil, err
	}
	d.cleanups = append(d.cleanups, func() error {
		_ = started.stop() // A step that cares how it ended has stopped it already.
		return nil
	})
	return started, nil
}
