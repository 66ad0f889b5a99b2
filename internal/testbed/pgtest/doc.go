// Package pgtest gives tests real PostgreSQL servers and a fresh database on them.
//
//	func TestMain(m *testing.M) { pgtest.Main(m) }
//
//	func TestCount(t *testing.T) {
//		db := pgtest.NewDatabase(t, pgtest.Source(t))
//		db.Exec("CREATE TABLE item (id int); INSERT INTO item VALUES (1)")
//		require.EqualValues(t, 1, db.Int("SELECT count(*) FROM item"))
//	}
//
// PGRATCHET_TEST_SOURCE and PGRATCHET_TEST_TARGET choose exact major versions. Without them
// the servers are 16 and 18, or the nearest to be had. A missing server fails the test.
package pgtest
