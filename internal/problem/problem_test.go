package problem

import (
	"errors"
	"fmt"
	"io"
	"net"
	"testing"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

func server(code string) error { return &pgconn.PgError{Code: code} }

func TestTransient(t *testing.T) {
	for want, errs := range map[bool][]error{
		true: {
			io.ErrUnexpectedEOF, &net.OpError{Op: "read", Err: errors.New("no route")}, Retry(&Problem{}),
			server(pgerrcode.AdminShutdown), server(pgerrcode.CannotConnectNow), server(pgerrcode.DeadlockDetected),
			server(pgerrcode.DiskFull), server(pgerrcode.ObjectInUse), server(pgerrcode.ReadOnlySQLTransaction),
		},
		false: {
			errors.New("unknown"), &Problem{Err: io.EOF}, server(pgerrcode.UniqueViolation), server(pgerrcode.InvalidPassword),
			server(pgerrcode.InsufficientPrivilege), server(pgerrcode.DatabaseDropped), server(pgerrcode.ConfigurationLimitExceeded),
		},
	} {
		for _, err := range errs {
			require.Equal(t, want, Transient(fmt.Errorf("wrapped: %w", err)), "%#v", err)
		}
	}
	require.False(t, Transient(nil))
}

func TestExplainAddsTheFixOnceAndOnlyToWhatStops(t *testing.T) {
	require.NoError(t, Explain(nil, "table a", "is stuck", "free it"))
	require.Equal(t, io.EOF, Explain(io.EOF, "table a", "is stuck", "free it"))
	cause := errors.New("no room")
	explained := Explain(cause, "table a", "is stuck", "free it")
	require.EqualError(t, explained, "table a is stuck: no room\n  fix: free it")
	require.ErrorIs(t, explained, cause)
	require.Same(t, explained, Explain(explained, "the run", "failed", "try again"))
}
