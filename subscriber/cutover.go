package subscriber

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pgratchet/pgratchet/internal/cutover"
	"github.com/pgratchet/pgratchet/internal/cutover/pgbouncer"
	"github.com/pgratchet/pgratchet/internal/pg"
)

// Defaults of [CutoverOptions].
const (
	DefaultCutoverTimeout = 30 * time.Second
	DefaultMaxLag         = 64 << 20
)

// FenceMode says how writes to the source are stopped.
type FenceMode string

// The fence modes.
const (
	// FenceReadOnly makes the source database read-only by default, binds clients to that with triggers, and ends its sessions.
	FenceReadOnly FenceMode = "read-only"
	// FenceNone leaves it to the user to have stopped the application.
	FenceNone FenceMode = "none"
)

// CutoverOptions modify [Cutover].
type CutoverOptions struct {
	// Fence defaults to FenceReadOnly.
	Fence FenceMode
	// Timeout is how long writes may be paused before the cutover is undone. The default is DefaultCutoverTimeout.
	Timeout time.Duration
	// MaxLag is the lag, in bytes, above which the cutover is refused. The default is DefaultMaxLag.
	MaxLag int64
	// NoVerify leaves out the comparison of rows. AllowDrift accepts differences in the schema.
	NoVerify, AllowDrift bool
	// Reverse prepares replication back to the old source: a Run with Source and Target
	// swapped starts it, and a Cutover with them swapped is the rollback.
	Reverse bool
	// DryRun makes every check but the comparison of rows, lists the steps, and estimates the pause.
	DryRun bool
	// RecreateSlots gives the target the source's other logical slots. Each starts at the first write of a client.
	RecreateSlots bool
	// Clients, if set, says how to move the application while it is held.
	Clients *Clients
}

// Clients says how a cutover holds the application, and points it at the target.
type Clients struct {
	// PgBouncers are connection strings of admin consoles. Their pools that lead to the source are
	// paused and, after OnSwitch, reloaded and resumed. By then they must lead elsewhere.
	PgBouncers []string
	// OnSwitch, if set, is called once the target is complete. It must return when its context ends.
	// An error undoes the cutover, unless a client has reached the target. After a kill it may be called again.
	OnSwitch func(context.Context, Switch) error
}

// Switch is what [Clients.OnSwitch] is told.
type Switch struct {
	// Name is the subscription's.
	Name           string
	Source, Target Address
	// LSN is the source position that the target holds everything up to.
	LSN LSN
}

// Address is where a database is, as its connection string has it. Of several hosts, it is the first.
type Address struct {
	Host     string
	Port     uint16
	Database string
}

// RecreatedSlot is another consumer's slot that the target has been given.
type RecreatedSlot struct {
	Name string `json:"name"`
	// UnreadBytes is how much of the source's WAL its consumer had yet to confirm when the cutover ended.
	UnreadBytes int64 `json:"unread_bytes"`
}

// CutoverReport is what [Cutover] did.
type CutoverReport struct {
	// Done is false after a dry run.
	Done bool `json:"done"`
	// Steps says, for people, what was done or would be. It is empty if all had been done before.
	Steps []string `json:"steps"`
	// PausedSeconds is how long neither side took writes.
	PausedSeconds float64 `json:"paused_seconds"`
	// LSN is the source position that the target holds everything up to.
	LSN LSN `json:"lsn"`
	// Carried names what was copied, or would be, since it is never streamed.
	Carried []string `json:"carried"`
	// Reverse says that the way back is prepared.
	Reverse bool `json:"reverse"`
	// LeftBehind names the source's tables whose rows are neither replicated nor carried. They are fenced too.
	LeftBehind []string `json:"left_behind"`
	// SoftFence says that some table has no trigger, so that a client which overrides the read-only default can write it.
	SoftFence bool `json:"soft_fence"`
	// Slots are those of RecreateSlots.
	Slots []RecreatedSlot `json:"slots"`
	// EstimatedPauseSeconds is a dry run's guess, without OnSwitch. LongestPauseSeconds holds if unlogged tables and large objects are written meanwhile.
	EstimatedPauseSeconds float64 `json:"estimated_pause_seconds,omitempty"`
	LongestPauseSeconds   float64 `json:"longest_pause_seconds,omitempty"`
}

// Cutover makes the target the database to write to. It refuses, with [ErrBlocked], unless all is
// ready; does the slow work while the source is still in use; then stops writes, lets the target
// catch up, and proves that nothing came after. On a failure the source takes writes again and
// streaming goes on, unless clients have been switched. If it is killed, calling it again finishes it, and [AbortCutover] undoes it.
func Cutover(ctx context.Context, config Config, options CutoverOptions) (*CutoverReport, error) {
	err := choose("--fence", &options.Fence, FenceReadOnly, FenceNone)
	if options.Timeout < 0 || options.MaxLag < 0 {
		err = errors.Join(err, errors.New("--timeout and --max-lag must not be negative"))
	}
	if err != nil {
		return nil, invalid(err)
	}
	c, err := newDirectClient(config)
	if err != nil {
		return nil, err
	}
	consoles, err := options.Clients.consoles()
	if err != nil {
		return nil, err
	}
	defer c.logWaits()()
	did, err := cutover.Run(ctx, c.link, c.verifier(), cutover.Options{
		Timeout: cmp.Or(options.Timeout, DefaultCutoverTimeout), MaxLag: cmp.Or(options.MaxLag, DefaultMaxLag), Fence: options.Fence == FenceReadOnly,
		NoVerify: options.NoVerify, AllowDrift: options.AllowDrift, Reverse: options.Reverse, RecreateSlots: options.RecreateSlots, DryRun: options.DryRun,
		Forbidden: c.Cutover == CutoverForbid, Consoles: consoles, OnSwitch: c.switchFunc(options.Clients),
	})
	if err != nil {
		return nil, c.public(err)
	}
	report := &CutoverReport{
		Done: did.Done, Steps: listed(did.Steps), PausedSeconds: did.Paused.Seconds(), LSN: LSN(did.LSN), Carried: listed(did.Carried), Reverse: did.Reverse,
		LeftBehind: listed(did.LeftBehind), SoftFence: did.SoftFence, Slots: []RecreatedSlot{},
		EstimatedPauseSeconds: did.Estimate.Usual.Seconds(), LongestPauseSeconds: did.Estimate.Longest.Seconds(),
	}
	for _, slot := range did.Slots {
		report.Slots = append(report.Slots, RecreatedSlot(slot))
	}
	return shown(c, report), nil
}

func (clients *Clients) consoles() (consoles []*pgbouncer.Console, err error) {
	if clients == nil {
		return nil, nil
	}
	for _, connString := range clients.PgBouncers {
		console, err := pgbouncer.New(connString)
		if err != nil {
			return nil, invalid(err)
		}
		consoles = append(consoles, console)
	}
	return consoles, nil
}

func (c *client) switchFunc(clients *Clients) func(context.Context, pg.LSN) error {
	if clients == nil || clients.OnSwitch == nil {
		return nil
	}
	return func(ctx context.Context, position pg.LSN) error {
		return clients.OnSwitch(ctx, Switch{Name: c.Name, Source: addressOf(c.link.Source), Target: addressOf(c.link.Target), LSN: LSN(position)})
	}
}

func addressOf(endpoint *pg.Endpoint) (a Address) {
	a.Host, a.Port, a.Database = endpoint.Place()
	return a
}

// AbortCutoverReport is what [AbortCutover] did.
type AbortCutoverReport struct {
	// Aborted is false if no cutover was under way.
	Aborted bool `json:"aborted"`
}

// AbortCutover undoes a cutover that was killed: the source takes writes again, and streaming goes on.
// It fails once the target has taken over, or a client may have been switched to it.
func AbortCutover(ctx context.Context, config Config) (*AbortCutoverReport, error) {
	return AbortCutoverWith(ctx, config, nil)
}

// AbortCutoverWith is [AbortCutover] for PgBouncers whose passwords, which are never stored, are in their connection strings.
func AbortCutoverWith(ctx context.Context, config Config, clients *Clients) (*AbortCutoverReport, error) {
	consoles, err := clients.consoles()
	if err != nil {
		return nil, err
	}
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	defer c.logWaits()()
	aborted, err := cutover.Abort(ctx, c.link, c.verifier(), consoles)
	if err != nil {
		return nil, c.public(err)
	}
	return &AbortCutoverReport{Aborted: aborted}, nil
}
