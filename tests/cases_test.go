package tests

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pgtest"
)

// TestCases runs each case twice: change by change into a copied schema, and as one backlog
// into a prepared schema.
func TestCases(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/cases/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		c := readCase(t, path)
		if !c.runsOn(t, pgtest.Source(t).Install().Major, pgtest.Target(t).Install().Major) {
			continue
		}
		for delivery, mode := range map[string]string{"streaming": "auto", "backlog": "none"} {
			if only := c.arguments["only"]; len(only) > 0 {
				mode = only[0]
			}
			t.Run(strings.TrimSuffix(filepath.Base(path), ".sql")+"/"+delivery, func(t *testing.T) {
				t.Parallel()
				p := newPair(t)
				c.prepare(p, mode)
				c.replicate(p, mode, delivery == "backlog")
				c.judge(p)
			})
		}
	}
}

func (c sqlCase) prepare(p *pair, mode string) {
	for i, encoding := range c.arguments["encodings"] {
		recreateIn(p.t, []*pgtest.Database{p.source, p.target}[i], encoding)
	}
	for _, sql := range slices.Concat(c.sections["schema"], c.sections["source"]) {
		p.source.Exec(sql)
	}
	onTarget := c.sections["target"]
	if mode == "none" {
		onTarget = slices.Concat(c.sections["schema"], onTarget)
	}
	for _, sql := range onTarget {
		p.target.Exec(sql)
	}
}

func (c sqlCase) replicate(p *pair, mode string, backlog bool) {
	flags := append([]string{"--schema", mode}, c.arguments["flags"]...)
	run := p.replicate(flags...)
	if backlog {
		run.stop()
	}
	for _, sql := range c.sections["change"] {
		if p.source.Exec(sql); !backlog {
			p.waitFor(run)
		}
	}
	if backlog {
		p.replicate(flags...)
	}
}

func (c sqlCase) judge(p *pair) {
	if c.sections["unequal"] == nil {
		require.Equal(p.t, contents(p.source), contents(p.target))
	}
	for _, query := range c.sections["compare"] {
		rows := p.source.Texts(query)
		require.NotEmpty(p.t, rows, query)
		require.Equal(p.t, rows, p.target.Texts(query), query)
	}
	for _, query := range c.sections["expect"] {
		require.True(p.t, p.target.Bool(query), query)
	}
}

// waitFor waits until the target has caught up, and fails at once if the run ends instead.
func (p *pair) waitFor(run *process) {
	p.t.Helper()
	wait := p.cli("wait", "--timeout", "2m")
	select {
	case <-run.exited:
		require.FailNow(p.t, "the run ended", "%s", &run.stderr)
	case <-wait.exited:
		wait.requireExit(0)
	}
}

func recreateIn(t testing.TB, database *pgtest.Database, encoding string) {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, database.Server.URL("postgres"))
	require.NoError(t, err)
	defer conn.Close(ctx)
	for _, sql := range []string{"DROP DATABASE " + database.Name, "CREATE DATABASE " + database.Name + " TEMPLATE template0 ENCODING " + encoding} {
		_, err := conn.Exec(ctx, sql)
		require.NoError(t, err)
	}
}
