package drift

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

const (
	everyone     = "PUBLIC"
	publicSchema = `"public"`
	// databaseOwner has owned the schema public since PostgreSQL 15. Before, the first superuser did.
	databaseOwner = `"pg_database_owner"`
	// maintainSince is the version that added the MAINTAIN privilege, and made it part of ALL.
	maintainSince = 17
)

// grantChange is what one role's privileges on one object need.
type grantChange struct {
	role, difference string
	statements       []string
}

// compareAccess reports the owners and then the grants of objects that both sides keep. Changing an
// owner moves grants, so it comes first.
func (f *finder) compareAccess() {
	kept := slices.DeleteFunc(slices.Clone(f.source.objects), func(o *object) bool {
		return f.twins[o] == nil || f.created[o] || f.omitted(o)
	})
	for _, o := range kept {
		if f.ownerDiffers(o, f.twins[o]) {
			f.report("owner", o.Kind+" "+o.Name, Changed, ownerSQL(o))
		}
	}
	if f.NoACL {
		return
	}
	for _, o := range kept {
		for _, change := range f.grantChanges(o, f.twins[o]) {
			f.report("grant", fmt.Sprintf("%s %s to %s", o.Kind, o.Name, change.role), change.difference, change.statements...)
		}
	}
}

func isPublicSchema(o *object) bool { return o.key() == key{kindSchema, publicSchema} }

func (f *finder) ownerDiffers(o, twin *object) bool {
	if isPublicSchema(o) && (o.Owner == databaseOwner || twin.Owner == databaseOwner || min(f.source.major, f.target.major) < 15) {
		return false
	}
	return !f.NoOwner && o.Alter != "" && o.Owner != twin.Owner
}

func ownerSQL(o *object) string { return "ALTER " + o.Alter + " OWNER TO " + o.Owner }

// newborn returns the access that an object like o has when it has just been created.
func newborn(o *object) *object {
	switch o.Kind {
	case kindFunction:
		return &object{Grants: map[string][]string{everyone: {"EXECUTE"}}}
	case kindType:
		return &object{Grants: map[string][]string{everyone: {"USAGE"}}}
	}
	return &object{}
}

// grantChanges looks at the roles that the source grants to, and at PUBLIC, from which it may have
// revoked. Roles that only the target grants to are its own business.
func (f *finder) grantChanges(o, twin *object) (changes []grantChange) {
	roles := append(slices.Collect(maps.Keys(o.Grants)), everyone)
	slices.Sort(roles)
	for _, role := range slices.Compact(roles) {
		// What PUBLIC may do in the schema public depends on the version that made the database.
		if (role == everyone && isPublicSchema(o)) || (role == twin.Owner && !f.ownerDiffers(o, twin)) {
			continue
		}
		wanted, held := f.privileges(o, role), f.privileges(twin, role)
		if slices.Equal(wanted, held) {
			continue
		}
		change := grantChange{role: role, difference: Missing}
		if surplus := without(held, wanted); len(surplus) > 0 {
			change.difference = Changed
			change.statements = append(change.statements, fmt.Sprintf("REVOKE %s FROM %s", privilegesOn(o, surplus), role))
		}
		lacking := without(wanted, held)
		plain := slices.DeleteFunc(slices.Clone(lacking), passable)
		if len(plain) > 0 {
			change.statements = append(change.statements, fmt.Sprintf("GRANT %s TO %s", privilegesOn(o, plain), role))
		}
		if rest := without(lacking, plain); len(rest) > 0 {
			change.statements = append(change.statements, fmt.Sprintf("GRANT %s TO %s WITH GRANT OPTION", privilegesOn(o, rest), role))
		}
		changes = append(changes, change)
	}
	return changes
}

// privileges returns those of a role's that both versions know, each once.
func (f *finder) privileges(o *object, role string) []string {
	all := o.Grants[role]
	return slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(all), func(privilege string) bool {
		unknown := strings.HasPrefix(privilege, "MAINTAIN") && min(f.source.major, f.target.major) < maintainSince
		return unknown || slices.Contains(all, privilege+"*")
	})))
}

func passable(privilege string) bool { return strings.HasSuffix(privilege, "*") }

func without(all, some []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(item string) bool { return slices.Contains(some, item) })
}

func privilegesOn(o *object, privileges []string) string {
	parts := make([]string, len(privileges))
	for i, privilege := range privileges {
		parts[i] = strings.TrimSuffix(privilege, "*")
		if o.Column != "" {
			parts[i] += " (" + o.Column + ")"
		}
	}
	return strings.Join(parts, ", ") + " ON " + o.Grant
}
