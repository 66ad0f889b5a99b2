package main

import (
	"strings"

	"github.com/spf13/pflag"

	"github.com/pgratchet/pgratchet/subscriber"
)

func (a *app) addCommonFlags(flags *pflag.FlagSet) {
	c := &a.config
	flags.StringVar(&c.Source, "source", "", "the database to replicate, as a `URL` or key=value string")
	flags.StringVar(&c.Target, "target", "", "the database to replicate into, as a `URL` or key=value string")
	flags.StringVar(&c.Name, "name", subscriber.DefaultName, "the subscription's `name`; also names its slot and publication")
	flags.StringVar(&c.Slot, "slot", "", "use this replication slot if it exists, or else create it (`name`)")
	flags.StringVar(&c.Publication, "publication", "", "use this publication if it exists, or else create it (`name`)")
	flags.StringVar(&a.configFile, "config", "", "read flags from this YAML `file`")
	flags.BoolVar(&a.json, "json", false, "print the report as JSON")
	flags.StringVar(&a.logFormat, "log-format", "text", "text or json (`format`)")
	flags.StringVar(&a.logLevel, "log-level", "info", "debug, info, warn or error (`level`)")
}

// addScopeFlags adds those that say what is replicated or compared.
func (a *app) addScopeFlags(flags *pflag.FlagSet) {
	c := &a.config
	flags.SortFlags = false
	flags.StringArrayVar(&c.Include, "include", nil, "take only the schemas, tables and sequences that match this `pattern` (repeatable)")
	flags.StringArrayVar(&c.Exclude, "exclude", nil, "leave out those that match this `pattern` (repeatable)")
	flags.StringArrayVar(&c.ExcludeObjects, "exclude-object", nil, "leave out other objects by `'kind pattern'`, such as 'index *' (repeatable)")
	flags.StringArrayVar(&c.Where, "where", nil, "take only the rows that meet a `'table: condition'` (repeatable)")
	flags.StringArrayVar(&c.ExcludeColumns, "exclude-column", nil, "leave out the values of a `table.column`, such as '*.email' (repeatable)")
	flags.BoolVar(&c.NoOwner, "no-owner", false, "leave out owners")
	flags.BoolVar(&c.NoACL, "no-acl", false, "leave out grants")
}

func (a *app) addToolsFlag(flags *pflag.FlagSet) {
	flags.StringVar(&a.config.PGBin, "pg-bin", "", "the `directory` of pg_dump (default: the best installed)")
}

func (a *app) addOverwriteFlag(flags *pflag.FlagSet) {
	flags.BoolVar(&a.config.OverwriteTarget, "overwrite-target", false, "go on although --source and --target look swapped")
}

// addCopyFlags adds those that run and clone share.
func (a *app) addCopyFlags(flags *pflag.FlagSet) {
	c := &a.config
	a.addScopeFlags(flags)
	flags.StringVar((*string)(&c.Schema), "schema", string(subscriber.SchemaAuto), "auto: create what the target lacks; none: use its tables as they are (`mode`)")
	flags.BoolVar(&c.Roles, "roles", false, "make the roles that the database uses, with their attributes, memberships, settings and passwords")
	a.addToolsFlag(flags)
	a.addOverwriteFlag(flags)
	flags.IntVar(&c.TableJobs, "table-jobs", subscriber.DefaultJobs, "how many tables, or ranges of one, to copy at once")
	flags.IntVar(&c.IndexJobs, "index-jobs", subscriber.DefaultJobs, "how many indexes to build at once")
	flags.Var((*size)(&c.CopyRate), "copy-rate", "copy no more than this a second, such as 20MB; 0 is no limit")
}

// addRunFlags adds those of run. check takes them too, so that the same command line can be tried first.
func (a *app) addRunFlags(flags *pflag.FlagSet) {
	c := &a.config
	a.addCopyFlags(flags)
	flags.BoolVar(&c.Reselect, "reselect", false, "let the selection and the filter that are given replace those of the subscription")
	flags.StringVar((*string)(&c.Cutover), "cutover", "", "allow, or forbid for a copy that is kept; the subscription remembers it (`policy`)")
	flags.StringVar((*string)(&c.Keyless), "keyless", "",
		"for tables with no replica identity, refuse, or stream only their inserts (`policy`; default refuse, or inserts with --schema none)")
	flags.StringVar((*string)(&c.OnConflict), "on-conflict", string(subscriber.ConflictStop), "stop or source-wins (`policy`)")
	flags.StringVar((*string)(&c.OnDrop), "on-drop", string(subscriber.DropKeep), "keep a table or column that the source drops, or follow and drop it (`policy`)")
	flags.StringVar((*string)(&c.Copy), "copy", string(subscriber.CopyAll), "all: into empty tables; none: trust the rows that are there; reconcile: repair them (`mode`)")
	flags.StringVar(&c.Snapshot, "snapshot", "", "copy under this snapshot, exported with --slot (`name`)")
	flags.TextVar(&c.StartLSN, "start-lsn", subscriber.LSN(0), "with --copy none, stream from this `LSN` rather than from where --slot stands")
	flags.StringVar((*string)(&c.OnSlotLost), "on-slot-lost", string(subscriber.SlotLostStop), "stop, or recover with a new slot and a comparison of every table (`policy`)")
	flags.Var((*size)(&c.WALWindow), "wal-window", "keep this much applied WAL, so that a restored target can catch up")
	flags.DurationVar(&c.MaxSnapshotAge, "max-snapshot-age", subscriber.DefaultMaxSnapshotAge, "take a new snapshot for the copy after this long")
	c.MaxMemory = subscriber.DefaultMaxMemory
	flags.Var((*size)(&c.MaxMemory), "max-memory", "memory for streamed changes; larger transactions flow through in pieces")
	c.BulkAbove = subscriber.DefaultBulkAbove
	flags.Var((*threshold)(&c.BulkAbove), "bulk-above", "fetch a backlog of this much WAL in chunks rather than streaming it; or never")
	flags.StringVar((*string)(&c.ReadAhead), "read-ahead", string(subscriber.ReadAheadAuto),
		"auto: read the target's pages on other connections while reads wait for its disk; or always, or never (`mode`)")
	flags.StringVar(&a.metricsAddress, "metrics", "", "serve /metrics, /healthz and /readyz on this `address`, such as localhost:9477")
}

// splitPatterns lets one value hold several patterns, with commas between them outside double quotes.
func splitPatterns(values []string) (patterns []string) {
	for _, value := range values {
		start, quoted := 0, false
		for i, char := range value {
			quoted = quoted != (char == '"')
			if char == ',' && !quoted {
				patterns, start = append(patterns, strings.TrimSpace(value[start:i])), i+1
			}
		}
		patterns = append(patterns, strings.TrimSpace(value[start:]))
	}
	return patterns
}
