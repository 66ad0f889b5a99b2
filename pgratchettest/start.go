package pgratchettest

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"strings"
	"testing"

	"github.com/pgratchet/pgratchet/subscriber"
)

// Start runs a subscription for the length of the test, and returns once its target has caught up. It fails the test if
// the run does, then or later. When the test ends the subscription is dropped, and the target keeps its rows.
//
// It returns the config as it is used. Where that is unset, the slot gets a name of its own, so that tests
// can share a server, and warnings go to the test's log.
func Start(t testing.TB, config subscriber.Config) subscriber.Config {
	t.Helper()
	config.PGBin = toolsOr(config.PGBin)
	if config.Slot == "" {
		config.Slot = "pgratchet_test_" + strings.ToLower(rand.Text())
	}
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	}
	run := startRun(config)
	t.Cleanup(func() {
		t.Helper()
		if err := run.stop(); err != nil {
			t.Errorf("the subscription failed: %v", err)
		}
		ctx, cancel := context.WithTimeout(context.Background(), DefaultTimeout)
		defer cancel()
		if _, err := subscriber.Drop(ctx, config, subscriber.DropOptions{}); err != nil && !t.Failed() {
			t.Errorf("the subscription could not be dropped: %v", err)
		}
	})
	ctx, cancel := context.WithTimeout(run.alive, DefaultTimeout)
	defer cancel()
	if err := subscriber.Wait(ctx, config); err != nil {
		// The run's own error says more, and is told only once.
		t.Fatalf("the subscription did not start: %v", cmp.Or(run.stop(), err))
	}
	return config
}

// run is a call of subscriber.Run in the background.
type run struct {
	cancel context.CancelFunc
	// alive ends when the call has, and then err is its result.
	alive context.Context
	err   error
}

func startRun(config subscriber.Config) *run {
	ctx, cancel := context.WithCancel(context.Background())
	alive, ended := context.WithCancel(context.Background())
	r := &run{cancel: cancel, alive: alive}
	go func() {
		defer ended()
		r.err = subscriber.Run(ctx, config)
	}()
	return r
}

// stop returns the run's error the first time that it is called.
func (r *run) stop() (err error) {
	r.cancel()
	<-r.alive.Done()
	err, r.err = r.err, nil
	return err
}
