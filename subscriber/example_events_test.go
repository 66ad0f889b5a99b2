package subscriber_test

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
	"github.com/pgratchet/pgratchet/subscriber"
)

// The application announces an order in the transaction that stores it, and hears of it once the target has it.
func ExampleEvent() {
	// Replace from here: set source and target to your own connection strings.
	source, target, stop := pgtest.ForExample("CREATE TABLE orders (id int PRIMARY KEY)", "")
	defer stop()
	// Replace up to here.

	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	config := subscriber.Config{Source: source, Target: target, MessagePrefixes: []string{"order"}}
	config.OnEvent = func(event subscriber.Event) {
		switch event := event.(type) {
		case subscriber.ObjectReady:
			fmt.Println(event.Object, "is ready")
			placeOrder(ctx, source)
		case subscriber.Message:
			fmt.Printf("order %s is on the target\n", event.Content)
			cancel()
		}
	}
	if err := subscriber.Run(ctx, config); err != nil {
		fmt.Println(err)
	}
	// Output:
	// public.orders is ready
	// order 42 is on the target
}

func placeOrder(ctx context.Context, database string) {
	conn, err := pgx.Connect(ctx, database)
	if err != nil {
		panic(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, "INSERT INTO orders VALUES (42); SELECT pg_logical_emit_message(true, 'order', '42')"); err != nil {
		panic(err)
	}
}
