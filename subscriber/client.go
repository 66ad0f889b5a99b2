package subscriber

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/pgratchet/pgratchet/compare"
	"github.com/pgratchet/pgratchet/internal/await"
	"github.com/pgratchet/pgratchet/internal/charset"
	"github.com/pgratchet/pgratchet/internal/control"
	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/setup"
	"github.com/pgratchet/pgratchet/internal/telemetry"
	"github.com/pgratchet/pgratchet/internal/verify"
)

// client is a checked Config, and what every command derives from it.
type client struct {
	Config
	link *control.Link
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
	config, configErr := config.withDefaults()
	c, observer := &client{Config: config}, telemetry.New(config.Logger, config.TracerProvider)
	var err error
	if need == sourceRequired || c.Source != "" {
		c.link, err = control.NewLink(c.Name, c.Source, c.Target, observer)
	} else {
		c.link, err = control.TargetOnly(c.Name, c.Target, observer)
	}
	if err == nil {
		observer.Decoding(c.link.Target.Charset)
	}
	return c, invalid(errors.Join(err, configErr))
}

// given returns the user's text as the databases have it. That is known once both have been connected to.
func given[T any](c *client, text T) T { return charset.Map(text, c.link.Target.Charset().Encode) }

// shown returns a result for the user.
func shown[T any](c *client, result T) T { return charset.Map(result, c.link.Target.Charset().Decode) }

func (c *client) setup() *setup.Setup {
	s := &setup.Setup{Link: c.link, Options: given(c, setup.Options{
		Slot: c.Slot, Publication: c.Publication, Choice: c.choice(), Reselect: c.Reselect,
		CreateSchema: c.Schema == SchemaAuto, NoOwner: c.NoOwner, NoACL: c.NoACL,
		AllowKeyless: c.Keyless == KeylessInserts, NoCopy: c.Copy == CopyNone, Reconcile: c.Copy == CopyReconcile,
		StartLSN: pg.LSN(c.StartLSN), Snapshot: c.Snapshot, Roles: c.Roles, OverwriteTarget: c.OverwriteTarget,
		TableJobs: c.TableJobs, IndexJobs: c.IndexJobs,
	})}
	// A path is no text of the databases'.
	s.PGBin = c.PGBin
	if c.Cutover != "" {
		s.ForbidCutover = new(c.Cutover == CutoverForbid)
	}
	return s
}

func (c *client) verifier() *verify.Verifier {
	return &verify.Verifier{
		Link: c.link, Choice: c.choice(), NoOwner: c.NoOwner, NoACL: c.NoACL, PGBin: c.PGBin, OverwriteTarget: c.OverwriteTarget,
		Progress: func(done, total int64) { c.emit(Progress{Phase: PhaseComparing, BytesDone: done, BytesTotal: total}) },
	}
}

func (c *client) emit(event Event) {
	if c.OnEvent == nil {
		return
	}
	c.emitting.Lock()
	defer c.emitting.Unlock()
	c.OnEvent(shown(c, event))
}

// logWaits logs what a command is waiting for, once that takes a while, until the returned function is called.
func (c *client) logWaits() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for logged, pause := "", time.Second; await.Pause(ctx, pause) == nil; {
			if waiting := c.link.Observer.Waiting(); waiting != logged && waiting != "" {
				c.link.Observer.Log.Info("waiting: " + waiting)
				logged, pause = waiting, min(2*pause, 10*time.Second)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
	}
}

// listed copies items into a list that is never null in JSON.
func listed[T string | compare.Table](items []T) []T { return append([]T{}, items...) }
