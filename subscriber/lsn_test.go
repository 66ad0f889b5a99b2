package subscriber_test

import (
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

func TestLSNGoesThroughAQuery(t *testing.T) {
	database, _, stop := pgtest.ForExample("", "")
	defer stop()
	conn, err := pgx.Connect(t.Context(), database)
	require.NoError(t, err)
	defer conn.Close(t.Context())

	later, none := subscriber.LSN(0), subscriber.LSN(1)
	require.NoError(t, conn.QueryRow(t.Context(), "SELECT $1::pg_lsn + 1, NULL::pg_lsn", subscriber.LSN(1<<32|0xFF)).Scan(&later, &none))
	require.Equal(t, "1/100", later.String())
	require.Zero(t, none)
}
