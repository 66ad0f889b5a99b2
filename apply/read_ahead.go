package apply

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// ReadAhead says when other connections read the pages that the writer is about to need.
type ReadAhead string

// With any other value they do so while reads wait for the disk.
const (
	ReadAheadAlways ReadAhead = "always"
	ReadAheadNever  ReadAhead = "never"
)

const (
	readers = 8
	// A reader takes lookupRows at a time, and the writer aheadRows. The readers keep piecesAhead of those
	// in front, and no more, or a small cache would lose their pages again before the writer came.
	lookupRows, aheadRows, piecesAhead = 64, 256, 2
	// sampledRows is the smallest set that is worth a look at the cache.
	sampledRows = 2 * aheadRows
	// A table that was found in the cache is left alone for cachedRest, and all are for failedRest after a reader has failed.
	cachedRest, failedRest = 2 * time.Second, 10 * time.Second
	// readerLimit bounds how long the writer waits for a reader, whatever holds that up.
	readerLimit = 5 * time.Second
	// readersLinger is how long idle readers keep their connections.
	readersLinger = 5 * time.Second
	// A reader that queued for a lock behind someone who waits for the writer would be a deadlock that the server cannot see.
	readerSettings = "SET lock_timeout = '20ms'; SET enable_seqscan = off; SET default_transaction_read_only = on"
)

// readerPool has the connections that read ahead. They change nothing, so a failure of theirs only ends the reading.
type readerPool struct {
	*pg.Pool
	idle *time.Timer
}

func newReaderPool(target *pg.Endpoint) *readerPool {
	pool := pg.NewPool(target.WithSetup(readerSettings), readers)
	return &readerPool{Pool: pool, idle: time.AfterFunc(readersLinger, pool.CloseIdle)}
}

func (r *readerPool) close() {
	r.idle.Stop()
	r.Close()
}

// writeReadingAhead writes rows, with readers in front of it while the table's pages are not in the cache.
func (w *writer) writeReadingAhead(ctx context.Context, p *plan, rows []netRow, write setWriter) error {
	look, err := w.lookupIfWorthwhile(ctx, p, rows)
	if err != nil {
		return err
	}
	if look != nil {
		w.config.Observer.Log.Debug("reading ahead", "table", p.table.Name, "rows", len(rows))
		if rows, err = w.writeBehindReaders(ctx, look, rows, write); err != nil || len(rows) == 0 {
			return err
		}
	}
	return write(ctx, p, rows)
}

// lookupIfWorthwhile looks up a few of the rows, and returns nil unless that had to wait for the disk.
func (w *writer) lookupIfWorthwhile(ctx context.Context, p *plan, rows []netRow) (*lookup, error) {
	always := w.config.ReadAhead == ReadAheadAlways
	resting := time.Now().Before(p.restUntil) || len(rows) < sampledRows
	if w.config.ReadAhead == ReadAheadNever || time.Now().Before(w.readersRestUntil) || (resting && !always) {
		return nil, nil
	}
	look, err := w.lookupFor(ctx, p, rows[0].op())
	if look == nil {
		return nil, err
	}
	slow, err := w.sample(ctx, look, rows)
	if err != nil || (!slow && !always) {
		p.restUntil = time.Now().Add(cachedRest)
		return nil, err
	}
	// A pool would wait for its first connection, or take the server's last.
	room, err := pg.HasRoom(ctx, w.conn, pg.PoolHeadroom)
	if !room {
		w.readersRestUntil = time.Now().Add(failedRest)
		return nil, err
	}
	return look, nil
}

// sample reports whether two runs of rows were both slow to look up. One alone may be so by chance.
// They are neighbours, so that rows which share a page count as they will when they are written.
func (w *writer) sample(ctx context.Context, look *lookup, rows []netRow) (slow bool, err error) {
	w.command(ctx, "SAVEPOINT sample")
	if err := w.flush(); err != nil {
		return false, err
	}
	count := min(lookupRows, len(rows)-len(rows)/2)
	slow, err = look.run(ctx, w.conn, rows[:count])
	if slow {
		slow, err = look.run(ctx, w.conn, rows[len(rows)/2:][:count])
	}
	// That the target refuses a lookup says nothing of the write.
	if problem.Code(err) != "" && !problem.Transient(err) {
		return false, pg.Script(ctx, w.conn, "ROLLBACK TO sample; RELEASE sample")
	}
	if err != nil {
		return false, err
	}
	return slow, pg.Script(ctx, w.conn, "RELEASE sample")
}

// writeBehindReaders writes piece by piece for as long as the readers miss the cache, and returns the rest.
func (w *writer) writeBehindReaders(ctx context.Context, look *lookup, rows []netRow, write setWriter) (rest []netRow, err error) {
	defer w.readers.idle.Reset(readersLinger)
	var underWay []*reading
	defer func() {
		for _, left := range underWay {
			_ = left.Wait()
		}
	}()
	pieces := slices.Collect(slices.Chunk(rows, aheadRows))
	for i, piece := range pieces {
		for next := i + len(underWay); next < min(i+1+piecesAhead, len(pieces)); next++ {
			underWay = append(underWay, w.startReading(ctx, look, pieces[next]))
		}
		read := underWay[0]
		underWay = underWay[1:]
		if err := read.Wait(); err != nil {
			w.config.Observer.Log.Debug("not reading ahead for a while", "because", err)
			w.readersRestUntil = time.Now().Add(failedRest)
			return rows[i*aheadRows:], ctx.Err()
		}
		if !read.slow.Load() && w.config.ReadAhead != ReadAheadAlways {
			return rows[i*aheadRows:], nil
		}
		if err := write(ctx, look.plan, piece); err != nil {
			return nil, err
		}
		if err := w.flush(); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// reading is the readers' work on one piece.
type reading struct {
	errgroup.Group
	// slow says that one of them waited for the disk.
	slow atomic.Bool
}

func (w *writer) startReading(ctx context.Context, look *lookup, piece []netRow) *reading {
	read := &reading{}
	for rows := range slices.Chunk(piece, lookupRows) {
		read.Go(func() error {
			ctx, cancel := context.WithTimeout(ctx, readerLimit)
			defer cancel()
			return w.readers.Use(ctx, func(conn *pgx.Conn) error {
				slow, err := look.run(ctx, conn, rows)
				read.slow.CompareAndSwap(false, slow)
				return err
			})
		})
	}
	return read
}
