package catalog

import "github.com/pgratchet/pgratchet/internal/pg"

// SchemaPair is a schema of the source, and the one that stands for it on the target.
type SchemaPair struct{ Source, Target string }

// OnTarget returns the target's name for a relation of the source. The zero value keeps every name.
func (p SchemaPair) OnTarget(name pg.Name) pg.Name {
	if name.Schema == p.Source {
		name.Schema = p.Target
	}
	return name
}

// bySourceNames keeps those of the target's relations that are in its schema, each under the name that the source would have.
func bySourceNames[T any](p SchemaPair, byName map[pg.Name]T) map[pg.Name]T {
	if p == (SchemaPair{}) {
		return byName
	}
	renamed := map[pg.Name]T{}
	for name, relation := range byName {
		if name.Schema == p.Target {
			renamed[pg.Name{Schema: p.Source, Name: name.Name}] = relation
		}
	}
	return renamed
}
