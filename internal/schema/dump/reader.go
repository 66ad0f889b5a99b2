package dump

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
)

// Reader keeps up with the schema of one database. It is not for concurrent use.
type Reader struct {
	dumper   *dumper
	snapshot string
}

// NewReader returns a reader, which the caller must Close.
func NewReader(endpoint *pg.Endpoint, options Options) *Reader {
	return &Reader{dumper: &dumper{Options: options, source: endpoint, lookout: pg.NewLookout(endpoint)}}
}

// Close closes the reader's own connection.
func (r *Reader) Close() { r.dumper.close() }

func (r *Reader) version(ctx context.Context, conn *pgx.Conn) (version string, err error) {
	err = conn.QueryRow(ctx, "SELECT pg_catalog.concat_ws(' ', "+pg.List([]string{
		"class", "attribute", "attrdef", "constraint", "index", "type", "enum", "proc", "namespace", "depend", "description", "rewrite", "trigger",
		"policy", "sequence", "default_acl", "extension", "statistic_ext", "publication", "publication_rel", "event_trigger", "collation",
	}, func(name string) string { return "(SELECT sum(xmin::text::bigint) FROM pg_catalog.pg_" + name + ")" })+")").Scan(&version)
	return version, err
}

// Changed reports whether Read would find anything new.
func (r *Reader) Changed(ctx context.Context, conn *pgx.Conn) (bool, error) {
	version, err := r.version(ctx, conn)
	return version != r.snapshot, err
}

// ReadNonRelations is Read, but need not dump any relation.
func (r *Reader) ReadNonRelations(ctx context.Context, conn *pgx.Conn) (*schema.Dump, error) {
	return r.Read(ctx, conn)
}

// Read returns the whole schema, as of the call or later.
func (r *Reader) Read(ctx context.Context, conn *pgx.Conn) (*schema.Dump, error) {
	version, err := r.version(ctx, conn)
	if err != nil {
		return nil, err
	}
	r.dumper.conn = conn
	items, err := r.dumper.items(ctx)
	if err != nil {
		return nil, err
	}
	dump := &schema.Dump{Major: pg.Major(conn), Unread: map[uint32]error{}}
	for _, it := range items {
		for _, other := range it.dependsOn {
			it.Needs = append(it.Needs, &other.Entry)
		}
		if err := it.complete(ctx, conn); err != nil {
			return nil, err
		}
		dump.Entries = append(dump.Entries, &it.Entry)
	}
	r.snapshot = version
	return dump, nil
}

func (it *item) complete(ctx context.Context, conn *pgx.Conn) error {
	switch it.Kind {
	case "EXTENSION":
		return conn.QueryRow(ctx, `SELECT coalesce(max(installed_version), ''), coalesce(max(default_version), '')
			FROM pg_catalog.pg_available_extensions WHERE name = $1`, it.Tag).Scan(&it.Version, &it.DefaultVersion)
	case "MATERIALIZED VIEW":
		return conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_catalog.pg_class WHERE oid = $1 AND relispopulated)", it.Address.OID).Scan(&it.Populated)
	}
	if !partKinds[it.Kind] && it.Kind != "RULE" && it.Kind != "PUBLICATION TABLE" {
		return nil
	}
	for _, other := range it.Needs {
		isRelation := slices.Contains([]string{"TABLE", "VIEW", "MATERIALIZED VIEW", "SEQUENCE", "FOREIGN TABLE"}, other.Kind)
		switch {
		case !isRelation && it.Relation == nil && it.Address.Class == 0:
			it.Relation = other.Relation
		case isRelation && (it.Relation == nil || (other.Schema == it.Schema && strings.HasPrefix(it.Tag, other.Tag+" "))):
			it.Relation = other
		}
	}
	return nil
}
