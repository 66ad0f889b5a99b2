package setup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgerrcode"
	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/advice"
	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
	"github.com/pgratchet/pgratchet/internal/roles"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/schema/dump"
	"github.com/pgratchet/pgratchet/origin"
)

// checkRequest is the subscription to check.
type checkRequest struct {
	Source, Target *pgx.Conn
	Link           *control.Link
	// Rehearse has what a run would do tried, in transactions that are rolled back, and what it would leave undone foreseen.
	Rehearse               bool
	Roles, OverwriteTarget bool
	// Stored is nil for a subscription that does not exist yet.
	Stored *origin.Subscription
	// Slot and Publication are names; the flags say that the user gave them, and so may have made them.
	Slot, Publication           string
	NamedSlot, NamedPublication bool
	origin.Choice
	// Filter is Choice's, with what it has matched before.
	Filter catalog.Filter
	// Reselect says that Choice is to replace the stored one, and Once that there is to be a copy and no subscription.
	Reselect, Once bool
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
	// TableJobs and IndexJobs are how many copies and index builds are to run at once.
	TableJobs, IndexJobs int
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
	// Subscription is the subscription as it is, or as it would be created. It is nil if the checks did not get that far.
	Subscription *origin.Subscription
}

type checker struct {
	checkRequest
	Findings
	source, target server
	exclusions     schema.Exclusions
	roles          roles.Sides
	// read is the source's schema, if that is to be copied. whole says that reader has dumped all of it.
	read   *schema.Model
	whole  bool
	reader *dump.Reader
	// unavailable are the extensions that the target's server lacks.
	unavailable []string
	// slotTaken says that the source's database has a slot of our name.
	slotTaken bool
	// explained holds the roles that a finding speaks of already, and barred says that one does of creating in schema public.
	explained map[string]bool
	barred    bool
	// owners holds the roles that the target's role has to be a member of.
	owners map[string]bool
	// unbuildable holds the indexes that a finding speaks of already.
	unbuildable map[schema.Key]bool
	// formerly is the stored selection, if it is to be replaced.
	formerly catalog.Selection
	// filled names the target's tables that hold rows, for a copy that is made once.
	filled []string
	// mayStore says that the role may keep its state on the target.
	mayStore bool
}

// errFutile ends the checks: with what they have found, any further advice could be for the wrong database.
var errFutile = errors.New("further checks are futile")

// foreseenCodes are the errors that a check can meet for the very lack which an earlier one has found.
var foreseenCodes = []string{pgerrcode.InsufficientPrivilege, pgerrcode.TooManyConnections}

// preflight runs every check. An error means that it could not tell.
func preflight(ctx context.Context, request checkRequest) (_ *Findings, err error) {
	c := &checker{checkRequest: request, explained: map[string]bool{}, owners: map[string]bool{}, unbuildable: map[schema.Key]bool{}}
	if c.exclusions, err = schema.ParseExclusions(c.ExcludeObjects); err != nil {
		return nil, err
	}
	for _, next := range c.checks() {
		switch err := next(ctx); {
		case errors.Is(err, errFutile):
			return &c.Findings, nil
		case len(c.Blockers) > 0 && slices.Contains(foreseenCodes, problem.Code(err)):
			c.warn("the checks", "could not be finished: "+err.Error(), "check again once the blockers are gone")
			return &c.Findings, nil
		case err != nil:
			return nil, fmt.Errorf("check the databases: %w", err)
		}
	}
	c.Subscription = cmp.Or(c.Stored, &origin.Subscription{Definition: origin.Definition{Choice: c.Choice, NoOwner: c.NoOwner, NoACL: c.NoACL}})
	return &c.Findings, nil
}

// check adds to the findings. An error means that it could not tell.
type check func(context.Context) error

func (c *checker) checks() []check {
	switch {
	case c.Once:
		return c.onceChecks()
	case c.Reselect:
		return c.reselectionChecks()
	}
	return []check{
		c.checkVersions, c.checkDistinct, c.checkFunctions, c.checkServers, c.checkConnections, c.checkSlot, c.checkPublication,
		c.takeInventory, c.checkDirection, c.checkFilter,
		c.checkSourceTables, c.checkTargetTables, c.checkHashing, c.checkSequences,
		c.checkSchemaCopy, c.checkRoles, c.checkFunctionPaths, c.rehearse, c.checkUnkept,
		c.checkDatabase, c.checkUnstreamed, c.checkLockTables, c.checkConsumers, c.checkReplication,
	}
}

// added returns the texts that are not in use yet, and so have to match something.
func (c *checker) added() origin.Choice {
	if !c.started() {
		return c.Choice
	}
	return c.Without(c.Stored.Choice)
}

func (c *checker) block(object, cause, fix string) {
	c.Blockers = append(c.Blockers, &problem.Problem{Object: object, Cause: cause, Fix: fix})
}

func (c *checker) warn(object, cause, fix string) {
	c.Warnings = append(c.Warnings, &problem.Problem{Object: object, Cause: cause, Fix: fix})
}

// blockUntil is block for a fix that goes into a side's script. otherwise may be "".
func (c *checker) blockUntil(side pg.Side, object, cause, sql, otherwise string) {
	c.Blockers = append(c.Blockers, advice.Scripted(side, object, cause, sql, otherwise))
}

// warnUntil is warn likewise.
func (c *checker) warnUntil(side pg.Side, object, cause, sql, otherwise string) {
	c.Warnings = append(c.Warnings, advice.Scripted(side, object, cause, sql, otherwise))
}

// refuse makes one finding the only one, if it is not nil.
func (c *checker) refuse(refusal *problem.Problem, err error) error {
	if refusal == nil || err != nil {
		return err
	}
	c.Blockers, c.Warnings = []*problem.Problem{refusal}, nil
	return errFutile
}

// started reports whether set-up is over, so that the slot, the publication and the target's rows are ours.
func (c *checker) started() bool { return c.Stored != nil && c.Stored.Phase != origin.PhaseSetup }

func (c *checker) takeInventory(ctx context.Context) (err error) {
	request := catalog.InventoryRequest{Include: c.Include, Exclude: c.Exclude, Filter: c.Filter, CreateSchema: c.CreateSchema || c.SchemaCopied || c.Reselect}
	if !c.OwnsPublication {
		request.Publication = c.Publication
	}
	if c.Inventory, err = catalog.TakeInventory(ctx, c.Source, c.Target, request); err != nil {
		return err
	}
	if c.SchemaCopied {
		leaveOutNewcomers(c.Inventory, c.Created)
	}
	added := c.added()
	c.Blockers = append(c.Blockers, c.Inventory.Selection.Unmatched(slices.Concat(added.Include, added.Exclude))...)
	if len(c.Inventory.Tables)+len(c.Inventory.Sequences) == 0 {
		c.warn("the source", "has no table or sequence to replicate", "check the database in --source, the patterns and the publication")
	}
	return nil
}

func onSource(sql string) string { return advice.On(pg.Source, sql) }
func onTarget(sql string) string { return advice.On(pg.Target, sql) }

// excludeFlag returns the option that leaves out what an exclusion names, as a shell takes it.
func excludeFlag(exclusion string) string {
	return "--exclude-object " + shellQuoted(exclusion)
}

func shellQuoted(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
