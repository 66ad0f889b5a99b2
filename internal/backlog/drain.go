package backlog

import (
	"context"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/internal/pg"
)

const (
	// decoders is how many chunks the source works on, or keeps ready, beside the one being read.
	decoders = 2
	// advanceInterval spaces out the slot's moves, since each reads the WAL that it passes.
	advanceInterval = 2 * time.Second
)

// Sink takes a backlog's messages.
type Sink interface {
	// Decode takes one pgoutput message, and must not keep the bytes.
	Decode(ctx context.Context, message []byte) error
	// Reached says that every transaction before the position has been handed over.
	Reached(position pg.LSN)
	// Durable returns how far the slot may be moved.
	Durable() pg.LSN
}

// Declined says why the rest is left to a walsender. All before it was handed over in whole transactions.
type Declined struct{ Reason error }

func (d Declined) Error() string { return d.Reason.Error() }
func (d Declined) Unwrap() error { return d.Reason }

// job is a chunk on its way. The other fields are set once done is closed.
type job struct {
	done  chan struct{}
	chunk *chunk
	err   error
}

// drain is one call of Drain.
type drain struct {
	*Fetcher
	sink    Sink
	planner planner
	jobs    []*job
	workers sync.WaitGroup
	// advanced is when the slot was last told to move.
	advanced time.Time
}

// Drain hands the sink the transactions from the position on, for as long as chunks are the faster
// way. Then it returns Declined. After any other error the sink may hold part of a transaction.
func (f *Fetcher) Drain(ctx context.Context, from pg.LSN, sink Sink) error {
	ctx, cancel := context.WithCancel(ctx)
	d := &drain{Fetcher: f, sink: sink, planner: planner{least: f.Least, next: from}, advanced: time.Now()}
	defer d.discardJobs()
	defer cancel()
	for {
		if len(d.jobs) == 0 {
			if reason := d.startJobs(ctx); len(d.jobs) == 0 {
				return Declined{reason}
			}
		}
		first := d.jobs[0]
		if <-first.done; first.err != nil {
			return Declined{first.err}
		}
		d.jobs = d.jobs[1:]
		d.planner.noteWait(time.Since(first.chunk.decoded), first.chunk.took)
		_ = d.startJobs(ctx) // What stops it is found again once the jobs have run out.
		if err := first.chunk.read(ctx, sink); err != nil {
			return err
		}
	}
}

// startJobs returns why it started fewer than there is room for.
func (d *drain) startJobs(ctx context.Context) error {
	for len(d.jobs) < decoders {
		now, err := d.survey(ctx)
		if err != nil {
			return err
		}
		// Those under way may not have taken their slots yet.
		now.FreeSlots -= len(d.jobs)
		wanted := request{Options: d.Options, server: now.Started}
		if wanted.from, wanted.to, err = d.planner.plan(now); err != nil {
			return err
		}
		if time.Since(d.advanced) > advanceInterval {
			wanted.durable, d.advanced = d.sink.Durable(), time.Now()
		}
		started := &job{done: make(chan struct{})}
		d.jobs = append(d.jobs, started)
		d.workers.Go(func() {
			defer close(started.done)
			started.chunk, started.err = decode(ctx, d.source, wanted)
		})
	}
	return nil
}

func (d *drain) discardJobs() {
	d.workers.Wait()
	for _, left := range d.jobs {
		if left.chunk != nil {
			left.chunk.close()
		}
	}
}
