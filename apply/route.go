package apply

import (
	"slices"

	"github.com/pgratchet/pgratchet/internal/change"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/origin"
)

// routes is a batch's changes by where they go.
type routes struct {
	written, spooled, messages []change.Change
	// discarded counts the rest.
	discarded int
	// tables are those of written.
	tables []uint32
	// last is the commit position of the last change that is kept.
	last pg.LSN
}

// route drops the changes that a table's copy already holds, and spools those of tables that are not ready.
// It also drops those of a table that is not registered: if it comes to be, its copy will hold them.
func (w *Worker) route(changes []change.Change) (routed routes) {
	changes = w.config.Schema.Withhold(changes)
	// Usually every change is written, and then nothing is copied.
	routed.written = changes[:0:0]
	allWritten := true
	seen := map[uint32]*origin.Object{}
	for i, c := range changes {
		table, known := seen[c.Relation.OID]
		if !known {
			table = w.table(c.Relation.OID)
			seen[c.Relation.OID] = table
			if table != nil && table.State == origin.Ready {
				routed.tables = append(routed.tables, table.OID)
			}
		}
		wanted := table != nil && !table.Skips(c.Commit, c.XID)
		written := wanted && table.State == origin.Ready
		switch {
		case written && allWritten:
			routed.written = slices.Clip(changes[:i+1])
		case written:
			routed.written = append(routed.written, c)
		case wanted:
			routed.spooled = append(routed.spooled, c)
		case c.Op == change.Message:
			routed.messages = append(routed.messages, c)
		default:
			routed.discarded++
		}
		allWritten = allWritten && written
		if wanted {
			routed.last = c.Commit
		}
	}
	return routed
}

// table returns a table as the open transaction will leave it, or nil if it is not registered.
func (w *Worker) table(oid uint32) *origin.Object {
	table, registered := w.config.Registry.Object(oid)
	if !registered {
		return nil
	}
	if w.aside[oid] != nil {
		table.State = origin.Replaying
	}
	return &table
}
