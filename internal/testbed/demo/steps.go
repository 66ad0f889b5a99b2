package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strings"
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
	{"Start two throwaway servers (the first time, PostgreSQL may have to be downloaded)", (*demo).startServers},
	{"Load a shop into the source. The target stays empty", (*demo).loadShop},
	{"Keep orders coming in", (*demo).startWriter},
	{"One command creates the schema, copies the rows, and streams what follows", (*demo).replicate},
	{"See where each table and sequence stands", (*demo).showStatus},
	{"Compare every row and sequence, while the orders keep coming", (*demo).verify},
	{"Cut over. The source refuses writes from now on, which ends the writer and the run", (*demo).cutOver},
	{"No order was lost, and the first one on the target gets a fresh id", (*demo).orderOnTarget},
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
	write := d.psql(ctx, d.source, "--quiet")
	write.Stdin, write.shown = strings.NewReader(writerSQL), write.shown+" < internal/testbed/demo/writer.sql > /dev/null 2>&1"
	write.Stdout, write.Stderr = nil, nil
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
	if d.writer.alive.Err() != nil {
		return errors.Join(errors.New("the writer ended early"), d.writer.wait())
	}
	if err := d.pgratchet(ctx, "cutover").run(); err != nil {
		return err
	}
	_ = d.writer.wait() // It fails, since its session was ended.
	if err := d.run.wait(); err != nil {
		return fmt.Errorf("pgratchet run: %w", err)
	}
	return nil
}

func (d *demo) orderOnTarget(ctx context.Context) error {
	var printed [2]strings.Builder
	for i, side := range []side{d.source, d.target} {
		if err := d.psql(ctx, side, "-c", ordersSQL).copyTo(&printed[i]).run(); err != nil {
			return err
		}
	}
	if printed[0].String() != printed[1].String() {
		return errors.New("the target differs from the source")
	}
	return d.query(ctx, d.target, "INSERT INTO orders (customer_id, product_id) VALUES (1, 1) RETURNING id")
}

const ordersSQL = "SELECT count(*), count(shipped_at) AS shipped, max(id), (SELECT last_value FROM orders_id_seq) FROM orders"
