package apply

import (
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/pgratchet/pgratchet/internal/change"
)

// copyRows is the fewest rows for which COPY is worth round trips of its own, and copyGain what it saves on each.
const copyRows, copyGain = 256, time.Microsecond

func (w *writer) insert(ctx context.Context, p *plan, rows []netRow) error {
	if len(rows) < copyRows {
		return w.queueAlike(ctx, p, rows)
	}
	roundTrip, err := w.roundTrip(ctx)
	if err != nil {
		return err
	}
	if time.Duration(len(rows))*copyGain < 2*roundTrip {
		return w.queueAlike(ctx, p, rows)
	}
	return w.copyIn(ctx, p, rows)
}

// copyIn inserts rows with COPY: in binary up to the first that has no binary form here, and the rest as text.
func (w *writer) copyIn(ctx context.Context, p *plan, inserts []netRow) error {
	binary := !slices.ContainsFunc(p.written, func(i int) bool { return p.toBinary[i] == nil })
	if binary {
		if err := w.requireSameTypes(ctx, p); err != nil {
			return err
		}
	}
	if err := w.flush(); err != nil {
		return err
	}
	sql := fmt.Sprintf("COPY %s (%s) FROM STDIN", p.table.Name.Quoted(), p.names(p.written))
	rows := &copySource{plan: p, left: inserts}
	if binary {
		rows.encode, rows.buffer = w.encoder.binaryRow, []byte(binaryCopyHeader)
		if _, err := w.conn.PgConn().CopyFrom(ctx, rows, sql+" (FORMAT binary)"); err != nil {
			return reject(nil, err)
		}
		if len(rows.left) == 0 {
			return nil
		}
	}
	rows.encode = w.encoder.textRow
	_, err := w.conn.PgConn().CopyFrom(ctx, rows, sql)
	return reject(nil, err)
}

// requireSameTypes queues a check that no column's type has changed on the target since the plan was made.
// Binary COPY would read the bytes as the new type.
func (w *writer) requireSameTypes(ctx context.Context, p *plan) error {
	names := make([]string, len(p.written))
	for n, i := range p.written {
		names[n] = p.columns[i].Name
	}
	lock, same := p.table.SameTypesSQL(names)
	w.command(ctx, lock)
	return w.queue(ctx, same, nil, nil, expectation{rows: int64(len(names))})
}

// copySource encodes rows as they are sent, so that the target works meanwhile. It ends before a row that cannot be encoded.
type copySource struct {
	plan   *plan
	encode func(out []byte, p *plan, tuple change.Tuple) ([]byte, bool)
	left   []netRow
	buffer []byte
	// sent is how much of the buffer has been read.
	sent int
}

func (s *copySource) Read(into []byte) (int, error) {
	if s.sent == len(s.buffer) {
		s.refill(len(into) * 3 / 4)
	}
	count := copy(into, s.buffer[s.sent:])
	if count == 0 {
		return 0, io.EOF
	}
	s.sent += count
	return count, nil
}

// refill encodes rows until the buffer has at least size bytes.
func (s *copySource) refill(size int) {
	s.buffer, s.sent = s.buffer[:0], 0
	for len(s.left) > 0 && len(s.buffer) < size {
		encoded, ok := s.encode(s.buffer, s.plan, s.left[0].after)
		if !ok {
			return
		}
		s.buffer, s.left = encoded, s.left[1:]
	}
}
