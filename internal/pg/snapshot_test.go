package pg

import (
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/require"
)

func TestSnapshotSees(t *testing.T) {
	for text, sees := range map[string]map[uint32]bool{
		"10:10:":      {9: true, 10: false, 11: false},
		"10:20:10,15": {9: true, 10: false, 14: true, 15: false, 19: true, 20: false},
		// The stream's ids lack the epoch, which has just changed here.
		"4294967290:4294967301:4294967290,4294967299": {4294967289: true, 4294967290: false, 4294967295: true, 3: false, 4: true, 5: false},
	} {
		var snapshot Snapshot
		require.NoError(t, snapshot.ScanText(pgtype.Text{String: text, Valid: true}))
		require.Equal(t, text, snapshot.String())
		for xid, want := range sees {
			require.Equal(t, want, snapshot.Sees(xid), "%d in %s", xid, text)
		}
	}
}
