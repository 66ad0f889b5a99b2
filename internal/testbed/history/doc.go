// Package history changes a database's schema and rows at random, from a seed.
//
// It has no model of the schema. A step is a template of SQL, filled in from the database's present catalog,
// and one that the server rejects is undone and forgotten. In a template:
//
//	{a | b | }         one of the alternatives, which may hold templates themselves
//	{table}            the first column of a random row of the pick "table", the same row throughout the step
//	{table.name}       another column of that row
//	{table2}           a different row of the same pick
//	{'table}           as a string literal
//	{type.value of 7}  with 7 in the place of each #
//
// Whatever a history does, every table has a replica identity after each transaction, no sequence is set back,
// and no IMMUTABLE function changes its answers.
package history
