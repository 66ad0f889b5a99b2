// Package pg is the vocabulary shared by everything that talks to PostgreSQL:
// connections with pinned settings, log positions, names and quoting.
package pg
