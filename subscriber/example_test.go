package subscriber_test

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// A whole migration: copy and stream, wait until the target has caught up, and cut over.
func Example() {
	// Replace from here: set source and target to your own connection strings.
	source, target, stop := pgtest.ForExample("CREATE TABLE customer (id serial PRIMARY KEY); INSERT INTO customer DEFAULT VALUES", "")
	defer stop()
	// Replace up to here.

	config := subscriber.Config{Source: source, Target: target}
	group, ctx := errgroup.WithContext(context.Background())
	// Run returns after the cutover, or when ctx ends.
	group.Go(func() error { return subscriber.Run(ctx, config) })
	group.Go(func() error {
		if err := subscriber.Wait(ctx, config); err != nil {
			return err
		}
		_, err := subscriber.Cutover(ctx, config, subscriber.CutoverOptions{})
		return err
	})
	if err := group.Wait(); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Println("the target has taken over")
	// Output: the target has taken over
}
