package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

// largestRescan is the most bytes that are scanned for the sake of a constraint's name.
const largestRescan = 256 << 20

// renameNotNulls gives a partition's NOT NULL constraints the names that PostgreSQL 18 derives from its present ones, as a restore
// from an older source would. An inherited constraint cannot be renamed, so the partition is detached meanwhile, and attaching scans it.
func (s *survey) renameNotNulls(was, is *shape, stage int) []statement {
	renamed := was.Name.Name != is.Name.Name || slices.ContainsFunc(was.Columns, func(old column) bool {
		now := is.column(old.Number)
		return now != nil && now.NotNull && now.Name != old.Name
	})
	if !renamed || was.Bound == "" || !s.AlterTarget || pg.Major(s.source) >= 18 || pg.Major(s.target) < 18 {
		return nil
	}
	body := fmt.Sprintf(`DECLARE child regclass := %s; sql text; BEGIN
		SELECT format('ALTER TABLE %%s DETACH PARTITION %%s; %%s; ALTER TABLE %%1$s ATTACH PARTITION %%2$s %%4$s',
			inhparent::regclass, child, renames, pg_get_expr(relpartbound, child)) INTO sql
		FROM pg_class c JOIN pg_inherits ON inhrelid = c.oid JOIN pg_partitioned_table ON partrelid = inhparent, LATERAL (
			SELECT string_agg(format('ALTER TABLE %%s RENAME CONSTRAINT %%I TO %%I', child, conname, usual), '; ') AS renames
			FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = conkey[1], concat(relname, '_', attname, '_not_null') AS usual
			WHERE conrelid = child AND contype = 'n' AND conname ~ '_not_null$' AND conname <> usual AND octet_length(usual) < 64) stale
		WHERE c.oid = child AND relkind = 'r' AND renames IS NOT NULL
			AND pg_relation_size(child) + coalesce(pg_relation_size(partdefid), 0) <= %d;
		EXECUTE coalesce(sql, ''); END`, pg.Literal(is.Name.Quoted()), largestRescan)
	return []statement{{sql: "DO " + pg.Literal(body), optional: true, stage: stage}}
}
