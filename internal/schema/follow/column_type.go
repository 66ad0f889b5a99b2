package follow

import (
	"fmt"
	"slices"

	"github.com/pgratchet/pgratchet/internal/pg"
)

func typeSQL(of column) string {
	if of.Collation != "" {
		return of.Type + " COLLATE " + of.Collation
	}
	return of.Type
}

// changeType tries ever blunter ways. If the source rewrote the table, the values are repaired afterwards.
func (c *columnChanges) changeType(now column) {
	name := pg.Ident(now.Name)
	change := "ALTER COLUMN " + name + " TYPE " + typeSQL(now)
	if now.Generated != "" || now.Identity {
		c.alter(now, stageAlterColumn, change, c.dropViews(now)+c.alterSQL(change))
		return
	}
	if !c.AlterTarget {
		c.alter(now, stageAlterColumn, change+" USING "+name+"::text::"+now.Type)
		return
	}
	// A timestamp that became a timestamptz without a rewrite was read as UTC.
	const inUTC = "SET LOCAL TimeZone = 'UTC'; "
	prefix := inUTC + c.dropViews(now)
	fallbacks := []string{prefix + c.alterSQL(change)}
	if rewritten(c.was, c.shape) {
		using := "ALTER COLUMN " + name + " DROP DEFAULT, " + change + " USING "
		fallbacks = append(fallbacks, prefix+c.alterSQL(using+name+"::text::"+now.Type), prefix+c.alterSQL(using+"NULL"), prefix+c.emptied(using+"NULL"))
		c.shape.OwedDefaults = append(slices.Clone(c.shape.OwedDefaults), now.Number)
	}
	c.alter(now, stageAlterColumn, change, fallbacks...)
	c.statements[len(c.statements)-1].sql = inUTC + c.alterSQL(change)
}

// dropViews removes the target's views that stand on a column, as the source had to. Only views
// that came from the source are dropped, and drift gives the SQL for each that it still has.
func (c *columnChanges) dropViews(of column) string {
	body := fmt.Sprintf(`DECLARE victim record; BEGIN FOR victim IN
		WITH RECURSIVE above(oid, level) AS (
			SELECT r.ev_class, 1 FROM pg_depend d JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid
			JOIN pg_attribute a ON a.attrelid = d.refobjid AND a.attnum = d.refobjsubid AND a.attname = %s
			WHERE d.refobjid = %d OR d.refobjid IN (SELECT relid::oid FROM pg_partition_tree(%[2]d))
			UNION SELECT r.ev_class, level + 1 FROM above JOIN pg_depend d ON d.refobjid = above.oid
			JOIN pg_rewrite r ON d.classid = 'pg_rewrite'::regclass AND r.oid = d.objid AND r.ev_class <> above.oid WHERE level < 100)
		SELECT c.oid::regclass::text AS name, c.relkind FROM above JOIN pg_class c USING (oid)
		WHERE c.oid::regclass::text = ANY (ARRAY[%s]::text[]) GROUP BY c.oid ORDER BY max(level) DESC
		LOOP EXECUTE format('DROP %%sVIEW %%s', CASE victim.relkind WHEN 'm' THEN 'MATERIALIZED ' END, victim.name); END LOOP; END`,
		pg.Literal(of.Name), c.target.OID, pg.List(c.shape.Views, pg.Literal))
	return "DO " + pg.Literal(body) + "; "
}
