package tests

// Rows that are only ever inserted.
const (
	createItems = "CREATE TABLE item (id serial PRIMARY KEY);"
	addItems    = "INSERT INTO item SELECT FROM generate_series(1, 10);"
)

// Rows with a value to edit.
const (
	itemTable = "CREATE TABLE item (id serial PRIMARY KEY, note text)"
	someItems = "INSERT INTO item (note) SELECT 'first' FROM generate_series(1, 100)"
	// editItems leaves the rows after the tenth alone.
	editItems = "UPDATE item SET note = note || '!' WHERE id = 1; DELETE FROM item WHERE id = 2; INSERT INTO item (note) VALUES ('later')"
	untouched = "SELECT string_agg(DISTINCT xmin::text, ' ') FROM item WHERE id BETWEEN 11 AND 100"
)

// eventTable has no unique index, so that a row which arrives twice shows.
const eventTable = "CREATE TABLE event (what text); ALTER TABLE event REPLICA IDENTITY FULL"

// keylessLog has no replica identity.
const keylessLog = "CREATE TABLE log (line text); INSERT INTO log VALUES ('first')"
