//go:build histories

package tests

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

var (
	// outOfScope matches what concerns more than one database's schema, reaches outside the server, or edits the catalogs.
	outOfScope = regexp.MustCompile(`(?is)\btablespace\b|\balter\s+system\b|\b(create|alter|drop)\s+(database|subscription)\b|\bon\s+database\b|` +
		`\blanguage\s+'?c\b|\ballow_system_table_mods\b|\b(insert\s+into|update|delete\s+from)\s+(pg_catalog\.)?pg_|` +
		`\b(lo_import|lo_export|pg_terminate_backend)\b|^load\b|^copy\b.*\b(to|from)\s+(program\b|')`)
	// definesRole leaves out DROP ROLE: a role stays on the target, where its objects go later than on the source.
	definesRole    = regexp.MustCompile(`(?i)^(create|alter)\s+(role|user|group)\s`)
	definesMapping = regexp.MustCompile(`(?i)^\w+\s+user\s+mapping\s`)
)

// TestReplayFiles takes each SQL file as a history of its own, in which statements may fail.
func TestReplayFiles(t *testing.T) {
	var paths []string
	for pattern := range strings.FieldsSeq(os.Getenv("PGRATCHET_REPLAY_FILES")) {
		matches, err := filepath.Glob(pattern)
		require.NoError(t, err)
		require.NotEmpty(t, matches, "no file matches %s", pattern)
		paths = append(paths, matches...)
	}
	require.NotEmpty(t, paths, "set PGRATCHET_REPLAY_FILES")
	points, err := strconv.Atoi(cmp.Or(os.Getenv("PGRATCHET_REPLAY_POINTS"), "4"))
	require.NoError(t, err)
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".sql"), func(t *testing.T) {
			t.Parallel()
			script, err := os.ReadFile(path)
			require.NoError(t, err)
			r := newReplay(t, "5m")
			r.play(splitScript(string(script)), points)
			r.cutOver()
		})
	}
}

// play also judges at some points on the way, since a script may drop all that it made.
func (r *replay) play(statements []scriptStatement, points int) {
	session := r.source.Connect().PgConn()
	stride := len(statements)/(points+1) + 1
	nextPoint, accepted := stride, 0
	for i, statement := range statements {
		r.place = fmt.Sprint("at line ", statement.line)
		switch {
		case statement.reconnects():
			require.NoError(r.t, session.Close(r.ctx))
			session = r.source.Connect().PgConn()
		case !outOfScope.MatchString(statement.sql) && r.execute(session, statement):
			accepted++
		}
		r.requireRunning()
		if i >= nextPoint && session.TxStatus() == 'I' {
			nextPoint = i + stride
			if r.catchUp() {
				r.judge(judgement{sequencesMayLead: true})
			}
		}
	}
	require.NoError(r.t, session.Close(r.ctx))
	r.t.Logf("the source accepted %d of %d statements", accepted, len(statements))
}

// execute reports whether the source accepted the statement.
func (r *replay) execute(session *pgconn.PgConn, statement scriptStatement) bool {
	var err error
	if statement.copiesIn() {
		_, err = session.CopyFrom(r.ctx, strings.NewReader(statement.data), statement.sql)
	} else {
		err = session.Exec(r.ctx, statement.sql).Close()
	}
	if session.IsClosed() {
		r.t.Fatalf("TIMEOUT %s: the session ended: %v", r.place, err)
	}
	if err == nil && definesRole.MatchString(statement.sql) && !definesMapping.MatchString(statement.sql) {
		admin := r.target.Connect()
		defer admin.Close(r.ctx)
		// It fails for a role that the source has dropped and made again.
		_, _ = admin.Exec(r.ctx, statement.sql)
	}
	return err == nil
}
