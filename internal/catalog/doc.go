// Package catalog describes a database's tables, sequences and publications, and works out the
// [Inventory]: which of them a subscription replicates, with which columns and rows.
//
// A [Pattern] is name or schema.name. Outside double quotes, * and ? are wildcards and letter
// case is ignored; inside them every character stands for itself. A pattern without a dot
// matches tables and sequences in any schema or, if none has that name, a whole schema.
package catalog
