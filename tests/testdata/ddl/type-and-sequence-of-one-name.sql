--: schema
CREATE SEQUENCE ticket;
CREATE TYPE ticket AS ENUM ('open');
CREATE TABLE item (id bigint PRIMARY KEY DEFAULT nextval('ticket'), n int DEFAULT 0, state ticket);
--: change
CREATE SEQUENCE "Batch";
CREATE DOMAIN "Batch" AS bigint;
CREATE TABLE part (id "Batch" PRIMARY KEY DEFAULT nextval('"Batch"'), n int DEFAULT 0);
--: same
