// Package selection matches --include and --exclude patterns against names. It does no I/O.
//
// A pattern is name or schema.name. Outside double quotes, * and ? are wildcards and letter
// case is ignored; inside them every character stands for itself. A pattern without a dot
// matches tables and sequences in any schema or, if none has that name, a whole schema.
package selection
