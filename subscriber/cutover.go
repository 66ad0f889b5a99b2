package subscriber

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/pgratchet/pgratchet/internal/cutover"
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
	// FenceReadOnly makes the source database read-only by default, and ends its sessions.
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
	// DryRun makes the quick checks and lists the steps.
	DryRun bool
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
	// Carried names what was copied inside the fence, since it is never streamed.
	Carried []string `json:"carried"`
	// Reverse says that the way back is prepared.
	Reverse bool `json:"reverse"`
}

// Cutover makes the target the database to write to. It refuses, with [ErrBlocked], unless all is
// ready; does the slow work while the source is still in use; then stops writes, lets the target
// catch up, and proves that nothing came after. On any failure the source takes writes again and
// streaming goes on. If it is killed, calling it again finishes it, and [AbortCutover] undoes it.
func Cutover(ctx context.Context, config Config, options CutoverOptions) (*CutoverReport, error) {
	err := choose("--fence", &options.Fence, FenceReadOnly, FenceNone)
	if options.Timeout < 0 || options.MaxLag < 0 {
		err = errors.Join(err, errors.New("--timeout and --max-lag must not be negative"))
	}
	if err != nil {
		return nil, invalid(err)
	}
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	defer c.logWaits()()
	did, err := cutover.Run(ctx, c.link, c.verifier(), cutover.Options{
		Timeout: cmp.Or(options.Timeout, DefaultCutoverTimeout), MaxLag: cmp.Or(options.MaxLag, DefaultMaxLag), Fence: options.Fence == FenceReadOnly,
		NoVerify: options.NoVerify, AllowDrift: options.AllowDrift, Reverse: options.Reverse, DryRun: options.DryRun,
	})
	if err != nil {
		return nil, public(err)
	}
	return &CutoverReport{
		Done: did.Done, Steps: listed(did.Steps), PausedSeconds: did.PausedSeconds, LSN: LSN(did.LSN), Carried: listed(did.Carried), Reverse: did.Reverse,
	}, nil
}

// AbortCutoverReport is what [AbortCutover] did.
type AbortCutoverReport struct {
	// Aborted is false if no cutover was under way.
	Aborted bool `json:"aborted"`
}

// AbortCutover undoes a cutover that was killed: the source takes writes again, and streaming goes on.
// It fails once the target has taken over.
func AbortCutover(ctx context.Context, config Config) (*AbortCutoverReport, error) {
	c, err := newClient(config, sourceRequired)
	if err != nil {
		return nil, err
	}
	defer c.logWaits()()
	aborted, err := cutover.Abort(ctx, c.link)
	if err != nil {
		return nil, public(err)
	}
	return &AbortCutoverReport{Aborted: aborted}, nil
}
