package setup

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/internal/schema/sqltext"
	"github.com/pgratchet/pgratchet/origin"
)

// checkRequest is the subscription to check.
type checkRequest struct {
	Source, Target *pgx.Conn
	Store          origin.Store
	// Stored is nil for a subscription that does not exist yet.
	Stored *origin.Subscription
	// Slot and Publication are names; the flags say that the user gave them, and so may have made them.
	Slot, Publication           string
	NamedSlot, NamedPublication bool
	Include, Exclude            []string
	ExcludeObjects              []string
	// CreateSchema says that the schema is still to be copied.
	CreateSchema   bool
	PGBin          string
	NoOwner, NoACL bool
	// OpenReader returns the reader of the source's schema, which the caller keeps.
	OpenReader func(dump.Options) *dump.Reader
	// SchemaCopied says that set-up has dumped the schema and is not over. Created is what it is known to have created.
	SchemaCopied bool
	Created      map[uint32]pg.Name
	// AllowKeyless accepts tables without a replica identity, for their inserts only.
	AllowKeyless bool
	// KeepRows says that the target's rows are to be streamed on or reconciled, and NoCopy that it is the former.
	KeepRows, NoCopy bool
	// WayBack says that a cutover will make the two sides equal before the stream starts.
	WayBack bool
	// StartLSN and Snapshot are what the user gave to go with a slot of their own.
	StartLSN pg.LSN
	Snapshot string
}

// Findings is what the checks found, and what they learnt on the way.
type Findings struct {
	Blockers, Warnings []*problem.Problem
	// OwnsSlot and OwnsPublication say that they are pgratchet's to create.
	OwnsSlot, OwnsPublication bool
	Inventory                 *catalog.Inventory
	// Scope and Tools are set if the schema is to be copied.
	Scope *dump.Scope
	Tools string
}

type checker struct {
	checkRequest
	Findings
	source, target server
}

// preflight runs every check. An error means that it could not tell.
func preflight(ctx context.Context, request checkRequest) (*Findings, error) {
	c := &checker{checkRequest: request}
	c.checkVersions()
	if len(c.Blockers) > 0 {
		return &c.Findings, nil
	}
	for _, check := range []func(context.Context) error{
		c.checkServers, c.checkSlot, c.checkPublication, c.takeInventory, c.checkSourceTables, c.checkTargetTables,
		c.checkSequences, c.checkSchemaCopy, c.checkUnkept, c.checkUnstreamed, c.checkLockTables, c.checkConsumers,
	} {
		if err := check(ctx); err != nil {
			return nil, fmt.Errorf("check the databases: %w", err)
		}
	}
	return &c.Findings, nil
}

func (c *checker) block(object, cause, fix string) {
	c.Blockers = append(c.Blockers, &problem.Problem{Object: object, Cause: cause, Fix: fix})
}

func (c *checker) warn(object, cause, fix string) {
	c.Warnings = append(c.Warnings, &problem.Problem{Object: object, Cause: cause, Fix: fix})
}

// started reports whether set-up is over, so that the slot, the publication and the target's rows are ours.
func (c *checker) started() bool { return c.Stored != nil && c.Stored.Phase != origin.PhaseSetup }

func (c *checker) takeInventory(ctx context.Context) (err error) {
	request := catalog.InventoryRequest{Include: c.Include, Exclude: c.Exclude, CreateSchema: c.CreateSchema || c.SchemaCopied}
	if !c.OwnsPublication {
		request.Publication = c.Publication
	}
	if c.Inventory, err = catalog.TakeInventory(ctx, c.Source, c.Target, request); err != nil {
		return err
	}
	if c.SchemaCopied {
		leaveOutNewcomers(c.Inventory, c.Created)
	}
	if !c.started() {
		c.Blockers = append(c.Blockers, c.Inventory.Selection.Unmatched()...)
	}
	if len(c.Inventory.Tables)+len(c.Inventory.Sequences) == 0 {
		c.warn("the source", "has no table or sequence to replicate", "check the database in --source, the patterns and the publication")
	}
	return nil
}

func onSource(sql string) string { return "on the source: " + sqltext.Printable(sql) + ";" }
func onTarget(sql string) string { return "on the target: " + sqltext.Printable(sql) + ";" }
