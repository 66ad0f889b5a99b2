package dump

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

// mostNames is how many relations one command line names. Each takes under 300 bytes, and systems allow a megabyte.
const mostNames = 2000

// Options say how to dump.
type Options struct {
	// Tools is the directory that FindTools chose.
	Tools          string
	NoOwner, NoACL bool
}

// dumper runs pg_dump, always under a lookout.
type dumper struct {
	Options
	source  *pg.Endpoint
	conn    *pgx.Conn
	lookout *pg.Lookout
	// lockShare is how many relations one dump may lock.
	lockShare int
	// names holds the name under which each relation was asked for.
	names map[uint32]pg.Name
}

// newDumper returns a dumper, which the caller must close.
func newDumper(ctx context.Context, source *pg.Endpoint, conn *pgx.Conn, options Options) (*dumper, error) {
	locks, err := pg.ReadLockTable(ctx, conn)
	if err != nil {
		return nil, err
	}
	return &dumper{Options: options, source: source, conn: conn, lookout: pg.NewLookout(source), lockShare: locks.Share(), names: map[uint32]pg.Name{}}, nil
}

func (d *dumper) close() { d.lookout.Close() }

// pieces cuts relations into lists that each fit one dump.
func (d *dumper) pieces(relations []*relation) [][]*relation {
	// A sequence comes with the table that owns it, and must not come twice.
	listed := setOf(oidsOf(relations))
	relations = slices.DeleteFunc(slices.Clone(relations), func(r *relation) bool { return listed[r.owner] })
	// Half the share, since printing a view locks its tables too.
	return slices.Collect(slices.Chunk(relations, min(mostNames, d.lockShare/2)))
}

// allBut dumps the whole schema, less some relations. It locks every other table.
func (d *dumper) allBut(ctx context.Context, leftOut []*relation) ([]entry, error) {
	var selection []string
	for _, r := range leftOut {
		selection = append(selection, "--exclude-table="+r.name.Quoted())
	}
	return d.dump(ctx, selection...)
}

// nonRelations dumps the schemas, types, functions and all else that is no relation nor part of one.
// It locks only the tables that the body of a BEGIN ATOMIC function names.
func (d *dumper) nonRelations(ctx context.Context) ([]entry, error) {
	entries, err := d.dump(ctx, "--exclude-table=*.*")
	// Older minor releases print these without their tables.
	return slices.DeleteFunc(entries, func(e entry) bool {
		return e.kind == "STATISTICS" || (e.kind == "COMMENT" && strings.HasPrefix(e.sql, "COMMENT ON STATISTICS "))
	}), err
}

// relations dumps some relations with their parts, and nothing that they need. It leaves out those that are dropped meanwhile.
func (d *dumper) relations(ctx context.Context, relations []*relation) ([]entry, error) {
	for len(relations) > 0 {
		var selection []string
		for _, r := range relations {
			selection = append(selection, "--table="+r.name.Quoted())
			d.names[r.oid] = r.name
		}
		entries, dumpErr := d.dump(ctx, selection...)
		present, err := relationsWithOIDs(ctx, d.conn, oidsOf(relations))
		if err != nil {
			return nil, err
		}
		// The list only ever shrinks, so however fast tables come and go, those that stay are dumped.
		if len(present) < len(relations) {
			relations = present
			continue
		}
		if d.renamed(present) {
			return nil, problem.Retry(pg.ErrSchemaChanged)
		}
		if dumpErr != nil {
			return nil, dumpErr
		}
		return d.withStatistics(ctx, entries)
	}
	return nil, nil
}

// renamed reports whether any of the relations was asked for under another name.
func (d *dumper) renamed(relations []*relation) bool {
	return slices.ContainsFunc(relations, func(r *relation) bool {
		name, asked := d.names[r.oid]
		return asked && name != r.name
	})
}

// items runs pg_dump once, and returns its entries in the order to create them. Their text is in the connection's encoding.
func (d *dumper) items(ctx context.Context, selection ...string) ([]*item, error) {
	directory, err := os.MkdirTemp("", "pgratchet-schema-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	archive := filepath.Join(directory, "schema.dump")
	arguments := append([]string{
		"--format=custom", "--compress=0", "--schema-only", "--no-sync", "--file=" + archive,
		"--encoding=" + d.conn.PgConn().ParameterStatus("client_encoding"),
		"--no-subscriptions", "--exclude-schema=pgratchet",
	}, selection...)
	holder := pg.NewChildHolder("pg_dump")
	err = d.lookout.GiveWay(ctx, holder, func(ctx context.Context) error {
		command, err := d.source.Command(ctx, holder, directory, filepath.Join(d.Tools, "pg_dump"), arguments...)
		if err != nil {
			return err
		}
		_, err = output(ctx, command)
		return err
	})
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(archive)
	if err != nil {
		return nil, err
	}
	items, err := readArchive(content)
	for _, it := range items {
		if d.NoOwner {
			it.Owner = ""
		}
	}
	return slices.DeleteFunc(items, func(it *item) bool { return d.NoACL && (it.Kind == "ACL" || it.Kind == "DEFAULT ACL") }), err
}

func (d *dumper) dump(ctx context.Context, selection ...string) (entries []entry, err error) {
	items, err := d.items(ctx, append(selection, "--no-publications")...)
	last := func(it *item) bool { return strings.HasSuffix(it.Kind, "ACL") || it.Kind == "EVENT TRIGGER" }
	slices.SortStableFunc(items, func(a, b *item) int {
		return cmp.Or(compareBools(a.AfterRows, b.AfterRows), compareBools(last(a), last(b)))
	})
	ids := map[*item]int{}
	for i, it := range items {
		ids[it] = i + 1
	}
	for _, it := range items {
		e := entry{
			id: ids[it], class: it.Address.Class, oid: it.Address.OID, kind: it.Kind, afterRows: it.AfterRows,
			title: strings.ToLower(it.Kind) + " " + strings.TrimPrefix(it.Schema+".", ".") + it.Tag,
			sql:   strings.TrimSpace(it.SQL + "\n" + it.OwnerSQL()),
		}
		if it.AccessMethod != "" {
			e.sql = "SET LOCAL default_table_access_method = " + pg.Ident(it.AccessMethod) + ";\n" + e.sql
		}
		for _, other := range it.dependsOn {
			e.dependsOn = append(e.dependsOn, ids[other])
		}
		entries = append(entries, e)
	}
	return entries, err
}

// concurrentDDL matches what pg_dump says when an object of its snapshot is gone from the present catalog.
var concurrentDDL = regexp.MustCompile(`cache lookup failed|could not open relation with OID|could not find tuple for|with OID \d+ does not exist|` +
	`appears to be empty|returned 0 rows|returned no data|no matching tables|deadlock detected`)

func output(ctx context.Context, command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err == nil || ctx.Err() != nil {
		return string(stdout), ctx.Err()
	}
	said := strings.TrimSpace(stderr.String())
	if concurrentDDL.MatchString(said) {
		firstLine, _, _ := strings.Cut(said, "\n")
		return "", problem.Retry(fmt.Errorf("%w: %s", pg.ErrSchemaChanged, firstLine))
	}
	return "", &problem.Problem{
		Object: filepath.Base(command.Path), Cause: "failed", Err: fmt.Errorf("%w: %s", err, said),
		Fix: "put right what it reports and run again, or create the schema yourself and use --schema none",
	}
}
