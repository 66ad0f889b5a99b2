package wire

import "github.com/jackc/pgerrcode"

// MissingPublication reports whether a notice, by its code and the routine that raised it, says that a publication is missing.
// From PostgreSQL 18 that is only a warning, and pgoutput drops the publication's changes.
func MissingPublication(code, routine string) bool {
	return code == pgerrcode.ObjectNotInPrerequisiteState && routine == "LoadPublications"
}
