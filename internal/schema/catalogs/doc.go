// Package catalogs reads a schema for those who have no pg_dump that can: it needs no privilege, and gives
// its entries in pg_dump's own form. It covers only the common kinds of object, and [Uncompared] names the others.
//
// Each file in kinds/ is one query, with a row for each entry. Its columns are:
//
//	class, id        the object's address; class is zero where pg_dump gives none
//	namespace        the schema that it lies in
//	homeclass, home  the object that it is a part of, or else itself
//	kind, tag, owner as in a [schema.Entry], with the owner as an OID
//	relations        those that it needs although pg_depend does not say so
//	sql, drop        its statements
package catalogs
