ALTER TABLE pgratchet.subscription
	-- The rows and columns that stay behind, as --where and --exclude-column give them.
	ADD where_rules text[] NOT NULL DEFAULT '{}',
	ADD exclude_columns text[] NOT NULL DEFAULT '{}',
	ADD forbids_cutover boolean NOT NULL DEFAULT false;

ALTER TABLE pgratchet.heartbeat
	-- How long the copy or the catching up will take at the recent pace, if that can be told.
	ADD time_left interval;
