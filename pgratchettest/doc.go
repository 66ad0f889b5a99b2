// Package pgratchettest is for Go tests that move or compare data in real PostgreSQL databases.
//
//	func TestMigration(t *testing.T) {
//		server := pgratchettest.NewServer(t)
//		before := server.NewDatabase(t, "CREATE TABLE item (id int PRIMARY KEY); INSERT INTO item VALUES (1)")
//		after := server.NewDatabase(t)
//		config := pgratchettest.Start(t, subscriber.Config{Source: before, Target: after})
//		pgratchettest.Exec(t, before, "INSERT INTO item VALUES (2)")
//		pgratchettest.RequireEqual(t, config)
//	}
//
// [NewServer] needs no running PostgreSQL, no container and no root. [RequireEqual] judges a
// subscription, and [RequireSame] any two databases or schemas.
package pgratchettest
