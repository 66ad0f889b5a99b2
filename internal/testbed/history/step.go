package history

import "slices"

// step is one kind of change. Its statements succeed together or not at all.
type step struct {
	name, template string
	// creates marks a step that may be part of the opening.
	creates bool
	// onlyWrites marks a step that leaves the schema as it is.
	onlyWrites bool
	// alone marks a statement that cannot run in a transaction block.
	alone bool
	// major is the first version that has it, if not all do.
	major int
}

func creation(name, template string) step { return step{name: name, template: template, creates: true} }
func change(name, template string) step   { return step{name: name, template: template} }
func write(name, template string) step    { return step{name: name, template: template, onlyWrites: true} }
func alone(name, template string) step    { return step{name: name, template: template, alone: true} }

func (s step) since(major int) step {
	s.major = major
	return s
}

// topics has the changes to the schema, in an order in which each creation finds what it stands on.
var topics = [][]step{
	schemaSteps, typeSteps, functionSteps, tableSteps, partitionSteps, sequenceSteps, columnSteps,
	indexSteps, constraintSteps, viewSteps, triggerSteps, accessSteps, commentSteps, publicationSteps,
}

// stepsOf returns the steps of some topics that a major version has.
func stepsOf(major int, topics ...[]step) []step {
	return slices.DeleteFunc(slices.Concat(topics...), func(s step) bool { return s.major > major })
}
