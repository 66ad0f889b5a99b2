package setup

import (
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

// Options are what the user asked for. A stored subscription keeps what it was set up with, unless they say otherwise.
type Options struct {
	// Slot and Publication are "" unless the user named them.
	Slot, Publication string
	origin.Choice
	// Reselect has Choice replace a stored one.
	Reselect bool
	// ForbidCutover is nil to leave that as it is stored.
	ForbidCutover *bool
	// CreateSchema creates what the target lacks, with the pg_dump in PGBin.
	CreateSchema   bool
	PGBin          string
	NoOwner, NoACL bool
	// Roles makes the roles that the source's database uses.
	Roles bool
	// OverwriteTarget does without the guards against swapped sides.
	OverwriteTarget bool
	// AllowKeyless accepts tables without a replica identity, for their inserts only.
	AllowKeyless bool
	// NoCopy trusts the rows that the target has, and Reconcile repairs them.
	NoCopy, Reconcile bool
	// StartLSN and Snapshot go with a slot of the user's own.
	StartLSN pg.LSN
	Snapshot string
	// Reserved sets up the way back of a cutover.
	Reserved bool
	// TableJobs and IndexJobs are for counting connections.
	TableJobs, IndexJobs int
}

// Setup checks and sets up one subscription.
type Setup struct {
	*control.Link
	Options
	// Checked and Created, if set, are called as soon as a new subscription has passed the checks, and is stored.
	Checked, Created func()
	// created holds the tables and sequences that Run has given the target, by their OIDs on the source.
	created map[uint32]pg.Name
	// reader has what the checks and Run have dumped of the source, if anything.
	reader *dump.Reader
}

func (s *Setup) steps() dump.Steps {
	return dump.Steps{StepStore: s.Store.Steps(), Log: s.Observer.Log}
}

func (s *Setup) openReader(options dump.Options) *dump.Reader {
	s.closeReader()
	s.reader = dump.NewPlanReader(s.Source, options)
	return s.reader
}

func (s *Setup) closeReader() {
	if s.reader != nil {
		s.reader.Close()
		s.reader = nil
	}
}
