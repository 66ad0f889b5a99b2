package converge

import (
	"context"
	"errors"
	"maps"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
)

// side is one database, and its schema as last read.
type side struct {
	conn   *pgx.Conn
	reader *dump.Reader
	*schema.Model
}

func (c *Converger) connect(ctx context.Context) error {
	source, err := c.Source.WithSetup(pg.YieldingSQL).Connect(ctx)
	if err != nil {
		return err
	}
	target, err := c.connectTarget(ctx)
	if err != nil {
		pg.Close(source)
		return err
	}
	c.source.conn, c.target.conn = source, target
	tools, err := dump.FindToolsForBoth(ctx, c.PGBin, pg.Major(source), pg.Major(target))
	options := dump.Options{Tools: tools, NoOwner: c.Definition.NoOwner, NoACL: c.Definition.NoACL}
	c.source.reader, c.target.reader = dump.NewReader(c.Source, options), dump.NewReader(c.Target, options)
	return err
}

func (s *side) close() {
	if s.conn != nil {
		s.reader.Close()
		pg.Close(s.conn)
	}
}

// refresh reads the schema again if it has changed, and reports whether it had.
func (s *side) refresh(ctx context.Context, relations bool) (bool, error) {
	changed, err := s.reader.Changed(ctx, s.conn)
	if err != nil || !changed {
		return false, err
	}
	read := s.reader.Read
	if !relations {
		read = s.reader.ReadNonRelations
	}
	found, err := read(ctx, s.conn)
	if err != nil {
		return true, err
	}
	// A table that the role may not read is none that is replicated, and waiting would not help.
	maps.DeleteFunc(found.Unread, func(_ uint32, reason error) bool {
		_, lasting := errors.AsType[*problem.Problem](reason)
		return lasting
	})
	s.Model = schema.NewModel(found)
	return true, nil
}

// unread reports whether a relation's objects may be out of date.
func (s *side) unread(o *schema.Object) bool {
	return o != nil && o.Address.Class == schema.PGClass && s.Unread[o.Address.OID] != nil
}

// refreshSource is refresh that keeps the position.
func (c *Converger) refreshSource(ctx context.Context, relations bool) (bool, error) {
	from, err := pg.Flushed(ctx, c.source.conn)
	if err != nil {
		return false, err
	}
	changed, err := c.source.refresh(ctx, relations)
	if err == nil {
		c.from = from
	}
	return changed, err
}
