package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

var (
	//go:embed shop.sql
	shopSQL string
	//go:embed writer.sql
	writerSQL string
)

var steps = []struct {
	narration string
	do        func(*demo, context.Context) error
}{
	{"Start two throwaway servers (the first time, PostgreSQL and PgBouncer may have to be downloaded)", (*demo).startServers},
	{"Load a shop into the source. The target stays empty", (*demo).loadShop},
	{"Keep orders coming in, through PgBouncer", (*demo).startWriter},
	{"One command creates the schema, copies the rows, and streams what follows", (*demo).replicate},
	{"See where each table and sequence stands", (*demo).showStatus},
	{"Compare every row and sequence, while the orders keep coming", (*demo).verify},
	{"Switch under load: PgBouncer holds the writer for a moment, and then sends it to the target", (*demo).cutOver},
	{"The writer has seen no error. Its orders now go to the target, and the source takes no more", (*demo).showOrders},
}

func (d *demo) startServers(ctx context.Context) (err error) {
	if d.source, err = d.startServer(ctx, "PGRATCHET_SOURCE", 16); err != nil {
		return err
	}
	d.target, err = d.startServer(ctx, "PGRATCHET_TARGET", 18)
	return err
}

func (d *demo) loadShop(ctx context.Context) error {
	load := d.psql(ctx, d.source, "--quiet")
	load.Stdin, load.shown = strings.NewReader(shopSQL), load.shown+" < internal/testbed/demo/shop.sql"
	if err := load.run(); err != nil {
		return err
	}
	return d.query(ctx, d.source, ordersSQL)
}

func (d *demo) startWriter(ctx context.Context) (err error) {
	if d.pooler, err = pgserver.StartPooler(ctx, d.source.PoolEntry(database, database)); err != nil {
		return err
	}
	d.cleanups = append(d.cleanups, d.pooler.Close)
	fmt.Printf("$ export POOL=%s\n", d.pooler.URL(database))
	write := d.psqlAt(ctx, "POOL", d.pooler.URL(database), "--quiet")
	write.Stdin, write.shown = strings.NewReader(writerSQL), write.shown+" < internal/testbed/demo/writer.sql > /dev/null"
	write.Stdout = nil
	d.writer, err = d.background(write)
	return err
}

func (d *demo) replicate(ctx context.Context) (err error) {
	if d.run, err = d.background(d.pgratchet(ctx, "run")); err != nil {
		return err
	}
	return d.wait(ctx)
}

func (d *demo) showStatus(ctx context.Context) error { return d.pgratchet(ctx, "status").run() }

func (d *demo) verify(ctx context.Context) error { return d.pgratchet(ctx, "verify").run() }

func (d *demo) cutOver(ctx context.Context) error {
	fmt.Println("# PgBouncer's file is changed first. It goes by that only once the cutover has it reload.")
	if err := d.pooler.Point(d.target.PoolEntry(database, database)); err != nil {
		return err
	}
	if err := d.pgratchet(ctx, "cutover", "--pgbouncer", d.pooler.URL("pgbouncer")).run(); err != nil {
		return err
	}
	if err := d.run.wait(); err != nil {
		return fmt.Errorf("pgratchet run: %w", err)
	}
	return nil
}

// showOrders checks that the target has all the source's orders, and is taking more.
func (d *demo) showOrders(ctx context.Context) error {
	last, err := d.source.value(ctx, database, "SELECT max(id) FROM orders")
	if err != nil {
		return err
	}
	err = await.Poll(ctx, 50*time.Millisecond, func() (bool, error) {
		if d.writer.alive.Err() != nil {
			return false, errors.Join(errors.New("the writer has ended"), d.writer.wait())
		}
		goesOn, err := d.target.value(ctx, database, "SELECT max(id) > "+last+" + 50 FROM orders")
		return goesOn == "t", err
	})
	if err != nil {
		return err
	}
	var older [2]string
	for i, side := range []side{d.source, d.target} {
		if older[i], err = side.value(ctx, database, "SELECT count(*), sum(id), sum(product_id) FROM orders WHERE id <= "+last); err != nil {
			return err
		}
		if err := d.query(ctx, side, ordersSQL); err != nil {
			return err
		}
	}
	if older[0] != older[1] {
		return errors.New("the target lacks orders that the source has")
	}
	return nil
}

const ordersSQL = "SELECT count(*), count(shipped_at) AS shipped, max(id), (SELECT last_value FROM orders_id_seq) FROM orders"
