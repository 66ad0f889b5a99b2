package follow

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/origin"
)

// askForCreation tells a user who keeps the schema what to run for new relations.
func (l *look) askForCreation(ctx context.Context, lacking []*shape) {
	versions := map[uint32]version{}
	for _, is := range lacking {
		versions[is.OID] = l.version.relations[is.OID]
	}
	cached := &l.follower.askedFor
	if !maps.Equal(cached.versions, versions) {
		steps, err := l.plan(ctx, addressesOf(lacking))
		cached.versions, cached.sql = versions, l.creationSQL(l.withoutPresent(ctx, steps), lacking)
		if mayPass(err) {
			cached.versions = nil
		}
	}
	l.asked = append(l.asked, cached.sql...)
}

// creationSQL only names the relations if there are no steps, as without pg_dump.
func (s *survey) creationSQL(steps []origin.Step, lacking []*shape) (sql []string) {
	for _, step := range steps {
		for _, is := range lacking {
			if step.Attach && is.Bound != "" && slices.Contains(step.Relations, is.OID) && slices.Contains(step.Relations, is.Parents[0]) {
				step.SQL = s.beforeAttach(is) + step.SQL
			}
		}
		sql = append(sql, step.SQL)
	}
	if len(steps) > 0 {
		return sql
	}
	for _, is := range lacking {
		sql = append(sql, "-- create "+strings.ToLower(string(is.Kind))+" "+is.Name.String()+" as it is on the source")
	}
	return sql
}

// lacksSQL knows the kinds that tables commonly need, and takes any other for present.
const lacksSQL = `SELECT CASE $1::text
	WHEN 'SCHEMA' THEN NOT EXISTS (SELECT FROM pg_namespace WHERE nspname = $3::text)
	WHEN 'EXTENSION' THEN NOT EXISTS (SELECT FROM pg_extension WHERE extname = $3)
	WHEN 'FUNCTION' THEN NOT EXISTS (SELECT FROM pg_proc WHERE pronamespace = n.oid AND proname = split_part($3, '(', 1))
	WHEN 'COLLATION' THEN NOT EXISTS (SELECT FROM pg_collation WHERE collnamespace = n.oid AND collname = $3)
	ELSE $1 IN ('TYPE', 'DOMAIN') AND NOT EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND typname = $3) END
	FROM (SELECT (SELECT oid FROM pg_namespace WHERE nspname = $2::text) AS oid) n`

// withoutPresent leaves out the types, functions and the like that new tables need and the target has.
func (l *look) withoutPresent(ctx context.Context, steps []origin.Step) (left []origin.Step) {
	var lacking bool
	for _, step := range steps {
		// A step that makes nothing gives the last its owner.
		if step.Prerequisite && len(step.Makes) > 0 {
			key := step.Makes[0].Key
			err := l.target.QueryRow(ctx, lacksSQL, key.Class, key.Schema, key.Name).Scan(&lacking)
			lacking = lacking && err == nil
		}
		if !step.Prerequisite || lacking {
			left = append(left, step)
		}
	}
	return left
}
