package converge

import (
	"slices"
	"strings"

	"github.com/pgratchet/pgratchet/internal/catalog"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/sqltext"
)

// Shapes is what follows tables, sequences and enums in stream order.
type Shapes interface {
	// Progress returns the Followed and the Generation of Outline, and costs nothing.
	Progress() (followed pg.LSN, generation uint64)
	Outline() Outline
	// Filter returns the rows and columns that stay behind.
	Filter() catalog.Filter
}

// Outline is what the target has been given of the shapes, at one moment.
type Outline struct {
	// Followed is a source position as of which every shape has been followed.
	Followed pg.LSN
	// Generation changes with any shape.
	Generation uint64
	// Changing says that some shape is being changed just now.
	Changing bool
	// Shapes holds those that the source still had, by their addresses there.
	Shapes map[schema.Address]Shape
}

// Shape is one table, sequence or enum.
type Shape struct {
	Name pg.Name
	// Changed is a source position past its last change.
	Changed pg.LSN
	// Columns are all of a table's. Own are those that it does not inherit.
	Columns, Own []string
	// Types holds, by column, the built-in ones. The name of any other can change without its table.
	Types map[string]string
	// Lineage is the table itself and all that it inherits from, and Parents counts its direct ones.
	Lineage []uint32
	Parents int
	// Unsettled says that it is being changed, or has yet to be made a partition.
	Unsettled bool
	Labels    []string
}

// shows reports whether a shape and a dump are of the same state of an object, so that the dump's statements mean on the target what they did.
func (s Shape) shows(m *schema.Model, o *schema.Object) bool {
	if s.Name != o.Key.Holder() || s.Unsettled {
		return false
	}
	if o.Kind == schema.KindType {
		_, labels, _, _ := sqltext.Lex(o.SQL).CutBrackets()
		return slices.EqualFunc(labels.Split(","), s.Labels, func(printed sqltext.Text, label string) bool { return printed.String() == pg.Literal(label) })
	}
	var (
		printed []string
		parents int
		typed   bool
	)
	for _, part := range m.Parts(o) {
		switch {
		case part.Kind == schema.KindColumn:
			printed = append(printed, part.Key.Column)
			declared, _, _ := strings.Cut(part.SQL, " COLLATE ")
			if known := s.Types[part.Key.Column]; known != "" && declared != "" && known != declared {
				return false
			}
		case part.Kind == schema.KindInherits || part.Kind == schema.KindTableAttach:
			parents++
		case part.Key.Facet == schema.FacetOf:
			typed = true
		}
	}
	return parents == s.Parents && inOrderAmong(printed, s.Columns) && (typed || inOrderAmong(s.Own, printed))
}

func inOrderAmong(some, all []string) bool {
	for _, name := range all {
		if len(some) > 0 && some[0] == name {
			some = some[1:]
		}
	}
	return len(some) == 0
}

// same reports whether nothing has been followed between two readings of a shape.
func (s Shape) same(later Shape) bool {
	return s.Name == later.Name && s.Changed == later.Changed && s.Unsettled == later.Unsettled && slices.Equal(s.Columns, later.Columns)
}
