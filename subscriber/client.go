package subscriber

import (
	"context"
	"errors"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5"

	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/schema"
	"github.com/pgratchet/pgratchet/internal/slot"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/origin"
)

// client is a checked Config, and what every command derives from it.
type client struct {
	Config
	// source is nil only for a command that can do without.
	source, target *pg.Endpoint
	store          origin.Store
	steps          schema.Steps
	observer       *telemetry.Observer
	// emitting keeps events one at a time.
	emitting sync.Mutex
}

// sourceNeed says whether a command must be given the source.
type sourceNeed bool

const (
	sourceRequired sourceNeed = true
	sourceOptional sourceNeed = false
)

func newClient(config Config, need sourceNeed) (*client, error) {
	config, err := config.withDefaults()
	c := &client{Config: config, store: origin.Store{Name: config.Name}, observer: telemetry.New(config.Logger, config.TracerProvider)}
	c.steps = schema.Steps{Subscription: config.Name, Log: c.observer.Log}
	var sourceErr, targetErr error
	if need == sourceRequired || config.Source != "" {
		c.source, sourceErr = parseEndpoint(pg.Source, config.Source)
	}
	c.target, targetErr = parseEndpoint(pg.Target, config.Target)
	return c, classify(errors.Join(sourceErr, targetErr, err), ErrInvalidConfig)
}

func parseEndpoint(side pg.Side, connString string) (*pg.Endpoint, error) {
	if strings.TrimSpace(connString) == "" {
		return nil, &Problem{
			Object: "the " + string(side), Cause: "is not given",
			Fix: "pass --" + string(side) + " postgresql://user@host/database, or set PGRATCHET_" + strings.ToUpper(string(side)),
		}
	}
	endpoint, err := pg.ParseEndpoint(side, connString)
	if err != nil {
		return nil, err
	}
	return endpoint.WithSetup(cutover.ExemptSQL), nil
}

// connected runs work with a connection to each side. source is nil if none was given.
func (c *client) connected(ctx context.Context, work func(source, target *pgx.Conn) error) (err error) {
	var source *pgx.Conn
	if c.source != nil {
		if source, err = c.source.Connect(ctx); err != nil {
			return err
		}
		defer pg.Close(source)
	}
	return c.onTarget(ctx, func(target *pgx.Conn) error { return work(source, target) })
}

func (c *client) onTarget(ctx context.Context, work func(target *pgx.Conn) error) error {
	target, err := c.target.Connect(ctx)
	if err != nil {
		return err
	}
	defer pg.Close(target)
	return work(target)
}

// load returns the subscription, or an ErrNotFound that names those that do exist.
func (c *client) load(ctx context.Context, target pg.Querier) (*origin.Subscription, error) {
	sub, err := c.store.Load(ctx, target)
	if !errors.Is(err, origin.ErrNotFound) {
		return sub, err
	}
	fix := "start one with `pgratchet run`, or correct --target"
	if names, _ := origin.Names(ctx, target); len(names) > 0 {
		fix = "pass --name with one of: " + strings.Join(names, ", ")
	}
	return nil, classify(&Problem{Object: c.target.String(), Cause: "has no subscription named " + c.Name, Fix: fix}, ErrNotFound)
}

// loadIfAny returns nil for a subscription that does not exist.
func (c *client) loadIfAny(ctx context.Context, target pg.Querier) (*origin.Subscription, error) {
	sub, err := c.store.Load(ctx, target)
	if errors.Is(err, origin.ErrNotFound) {
		return nil, nil
	}
	return sub, err
}

// requireSameSource guards against a mistaken --source, whose positions and slots would mean something else.
func (c *client) requireSameSource(ctx context.Context, source pg.Querier, sub *origin.Subscription) error {
	identity, err := slot.Identify(ctx, source)
	if err != nil || identity == (slot.Identity{System: sub.SourceSystem, Database: sub.SourceDatabase}) {
		return err
	}
	return &Problem{
		Object: c.source.String(), Cause: "is not the database that subscription " + c.Name + " was set up from",
		Fix: "correct --source, or choose another --name; if that database is gone for good, run `pgratchet drop --target-only`",
	}
}
