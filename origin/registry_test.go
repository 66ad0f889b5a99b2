package origin

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// newTestRegistry stores a streaming subscription with one ready table, 1, and one that is registered, 2.
func newTestRegistry(t *testing.T) (*Registry, *pgtest.Database) {
	db, store, ctx := pgtest.NewDatabase(t, pgtest.Target(t)), Store{Name: "test"}, t.Context()
	conn := db.Connect()
	require.NoError(t, Upgrade(ctx, conn))
	require.NoError(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		return errors.Join(
			store.Create(ctx, tx, Definition{Publications: []string{"test"}}),
			store.Objects().Register(ctx, tx, []Object{{Kind: Table, OID: 1, State: Ready}, {Kind: Table, OID: 2}}, 10),
			store.Position().Start(ctx, tx, 10, 1),
			store.Transition(ctx, tx, StreamStarted))
	}))
	sub, err := store.Load(ctx, conn)
	require.NoError(t, err)
	objects, err := store.Objects().All(ctx, conn)
	require.NoError(t, err)
	return NewRegistry(store, sub, objects), db
}

func TestEditWaitsOutTheSyncThatItRevokes(t *testing.T) {
	registry, db := newTestRegistry(t)
	claims := registry.ClaimUnready()
	require.Len(t, claims, 1)
	require.Empty(t, registry.ClaimUnready(), "a table has one sync")

	var ended atomic.Bool
	began, outcome := make(chan struct{}), make(chan error)
	go func() {
		outcome <- claims[0].Do(t.Context(), func(ctx context.Context) error {
			close(began)
			<-ctx.Done()
			ended.Store(true)
			return ctx.Err()
		})
	}()
	<-began
	require.NoError(t, registry.Edit(t.Context(), db.Connect(), Edit{Objects: []uint32{2}, Work: func(pgx.Tx) error {
		require.True(t, ended.Load())
		require.Empty(t, registry.ClaimUnready(), "nor may one start during the edit")
		return nil
	}}))
	require.ErrorIs(t, <-outcome, ErrRevoked)
	require.ErrorIs(t, claims[0].Do(t.Context(), func(context.Context) error { return nil }), ErrRevoked)

	require.Len(t, registry.ClaimUnready(), 1)
	claims[0].Release()
	require.Empty(t, registry.ClaimUnready(), "the old claim cannot release the new one")
}

func TestSlowEditLeavesTheTurnFree(t *testing.T) {
	registry, db := newTestRegistry(t)
	require.NoError(t, registry.EditAside(t.Context(), db.Connect(), Edit{Objects: []uint32{1}, Work: func(pgx.Tx) error {
		table, _ := registry.Object(1)
		require.Equal(t, Replaying, table.State)
		require.Equal(t, "replaying", db.Text("SELECT state FROM pgratchet.object WHERE source_oid = 1"))
		return registry.Turn(t.Context(), func() error { return nil })
	}}))
	require.Len(t, registry.ClaimUnready(), 2)
}

func TestEditStopsAtAnotherWriter(t *testing.T) {
	registry, db := newTestRegistry(t)
	db.Exec("UPDATE pgratchet.position SET lsn = lsn + 1")
	require.ErrorIs(t, registry.Edit(t.Context(), db.Connect(), Edit{Work: func(pgx.Tx) error { return nil }}), ErrOvertaken)
}

func TestNoBatchFollowsACommitInDoubt(t *testing.T) {
	registry, db := newTestRegistry(t)
	conn := db.Connect()
	db.Exec("CREATE TABLE once (id int UNIQUE INITIALLY DEFERRED)")
	failure := registry.Edit(t.Context(), conn, Edit{Work: func(pgx.Tx) error {
		return pg.Script(t.Context(), conn, "INSERT INTO once VALUES (1), (1)")
	}})
	require.Error(t, failure)
	require.ErrorIs(t, registry.Turn(t.Context(), func() error { return nil }), failure)
}
