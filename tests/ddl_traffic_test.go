package tests

import (
	"context"
	"sync"

	"github.com/stretchr/testify/require"
)

// writesSQL gives one transaction for each table that has a column n, whatever its shape by now.
// Some rows are only ever inserted, since an update would put a wrong one right.
const writesSQL = `SELECT format('INSERT INTO %1$s DEFAULT VALUES; INSERT INTO %1$s DEFAULT VALUES; INSERT INTO %1$s DEFAULT VALUES;
		DELETE FROM %1$s WHERE %2$I = (SELECT max(%2$I) FROM %1$s); UPDATE %1$s SET n = n + 1 WHERE %2$I = (SELECT max(%2$I) FROM %1$s)',
		c.oid::regclass, id.attname)
	FROM pg_class c JOIN pg_attribute n ON n.attrelid = c.oid AND n.attname = 'n' JOIN pg_attribute id ON id.attrelid = c.oid AND id.attnum = 1
	WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition`

// writeEverywhere leaves rows of its present shape in each table.
func (p *pair) writeEverywhere() {
	p.t.Helper()
	conn := p.source.Connect()
	defer conn.Close(context.Background())
	for _, sql := range p.source.Texts(writesSQL) {
		_, err := conn.Exec(context.Background(), sql)
		require.NoError(p.t, err, sql)
	}
}

// underWrites runs work while another session writes to each table in turn.
func (p *pair) underWrites(work func()) {
	p.t.Helper()
	conn, writes := p.source.Connect(), p.source.Texts(writesSQL)
	require.NotEmpty(p.t, writes)
	defer conn.Close(context.Background())
	var writer sync.WaitGroup
	defer writer.Wait()
	working, done := context.WithCancel(context.Background())
	defer done()
	writer.Go(func() {
		for i := 0; working.Err() == nil; i++ {
			// It loses to DDL, which may also have renamed its table. The pause sets the rate.
			_, _ = conn.Exec(context.Background(), "SET lock_timeout = '50ms'; SELECT pg_sleep(0.02); "+writes[i%len(writes)])
		}
	})
	work()
}
