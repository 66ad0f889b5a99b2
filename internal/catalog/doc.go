// Package catalog describes a database's tables, sequences and publications, and works out the
// [Inventory]: which of them a subscription replicates, with which columns and rows.
//
// A [Pattern] is name or schema.name. Outside double quotes, * and ? are wildcards and letter
// case is ignored; inside them every character stands for itself. A pattern without a dot
// matches tables and sequences in any schema or, if none has that name, a whole schema.
//
// A [Filter] leaves out rows and columns of the tables that are selected. Its rows are left out by the
// source, in a publication or a query. Its columns are not, since the source could then no longer drop them.
package catalog
