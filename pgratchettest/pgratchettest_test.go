package pgratchettest_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/pgratchettest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// recorder keeps what a test would have failed with.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Errorf(format string, arguments ...any) {
	r.failure += fmt.Sprintf(format, arguments...)
}

func (r *recorder) Fatalf(format string, arguments ...any) {
	r.Errorf(format, arguments...)
	runtime.Goexit()
}

// failureOf runs a test to its end, cleanups included.
func failureOf(t *testing.T, test func(testing.TB)) string {
	r := &recorder{}
	t.Run("recorded", func(t *testing.T) {
		r.TB = t
		var running sync.WaitGroup
		running.Go(func() { test(r) })
		running.Wait()
	})
	return r.failure
}

const items = "CREATE TABLE item (id serial PRIMARY KEY, name text); INSERT INTO item (name) VALUES ('cup')"

func TestOnOneServer(t *testing.T) {
	var url string
	t.Run("group", func(t *testing.T) {
		server := pgratchettest.NewServer(t)
		url = server.NewDatabase(t)
		for _, test := range []func(*testing.T, *pgratchettest.Server){startedSubscriptions, failedSubscriptions, assertions} {
			test(t, server)
		}
	})
	_, err := pgx.Connect(t.Context(), url)
	require.ErrorContains(t, err, "refused")
}

func startedSubscriptions(t *testing.T, server *pgratchettest.Server) {
	source, target := server.NewDatabase(t, items), server.NewDatabase(t)
	require.Empty(t, failureOf(t, func(t testing.TB) {
		config := pgratchettest.Start(t, subscriber.Config{Source: source, Target: target})
		pgratchettest.RequireSame(t, source, target)
		// Its slot must not collide with the first one's.
		pgratchettest.Start(t, subscriber.Config{Source: server.NewDatabase(t, items), Target: server.NewDatabase(t)})
		pgratchettest.Exec(t, source, "INSERT INTO item (name) VALUES ('plate')")
		pgratchettest.RequireEqual(t, config)
	}))
	pgratchettest.Exec(t, source, "DO $$ BEGIN ASSERT NOT EXISTS (TABLE pg_replication_slots) AND NOT EXISTS (TABLE pg_publication); END $$")
	pgratchettest.RequireSame(t, source, target, pgratchettest.SameOptions{Options: compare.Options{Strict: true}})
}

func failedSubscriptions(t *testing.T, server *pgratchettest.Server) {
	require.Regexp(t, `^the subscription did not start: table public.log has no replica identity`, failureOf(t, func(t testing.TB) {
		pgratchettest.Start(t, subscriber.Config{Source: server.NewDatabase(t, "CREATE TABLE log (line text)"), Target: server.NewDatabase(t)})
	}))
	require.Regexp(t, `^the subscription failed: table public.item has a conflict`, failureOf(t, func(t testing.TB) {
		config := pgratchettest.Start(t, subscriber.Config{Source: server.NewDatabase(t, items), Target: server.NewDatabase(t)})
		pgratchettest.Exec(t, config.Target, "DELETE FROM item")
		pgratchettest.Exec(t, config.Source, "DELETE FROM item")
		_ = subscriber.Wait(t.Context(), config)
	}))
}

func assertions(t *testing.T, server *pgratchettest.Server) {
	source, target := server.NewDatabase(t, items), server.NewDatabase(t, items, "UPDATE item SET name = 'mug'")
	const diff = "--- source\n+++ target\ntable public.item: 0 missing, 0 extra, 1 different, of 1 row\n  id=1\n-   name: \"cup\"\n+   name: \"mug\"\n"
	require.Contains(t, failureOf(t, func(t testing.TB) { pgratchettest.RequireSame(t, source, target) }), diff)
	require.Contains(t, failureOf(t, func(t testing.TB) { pgratchettest.RequireSame(t, server.NewDatabase(t), target) }), "nothing is proven")
	require.Contains(t, failureOf(t, func(t testing.TB) {
		pgratchettest.RequireSame(t, source, target, pgratchettest.SameOptions{Timeout: time.Nanosecond})
	}), "took longer than 1ns")

	mend := func(table compare.Table) {
		if !table.Equal() {
			pgratchettest.Exec(t, target, "UPDATE item SET name = 'cup'")
		}
	}
	pgratchettest.RequireSame(t, source, target, pgratchettest.SameOptions{Eventually: true, Options: compare.Options{Compared: mend}})
}
