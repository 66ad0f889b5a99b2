package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/pgratchet/pgratchet/subscriber"
)

const (
	labelWidth = 24
	// totalBar is the key of the bar for all tables, which no table's name can be.
	totalBar = ""
)

// display draws bars and one live line at the foot of the terminal, and lets the log pass above them.
type display struct {
	screen *mpb.Progress
	bars   map[string]*mpb.Bar
	// footer is the bar that shows line.
	footer   *mpb.Bar
	line     atomic.Pointer[string]
	describe func(subscriber.Progress) string
}

// showProgress starts a display if someone is watching, and no other command prints beside this one. Until stop is called, only the logger may.
func (a *app) showProgress(describe func(subscriber.Progress) string, alone bool) (stop func()) {
	terminal, _ := a.stderr.(*os.File)
	if a.logsJSON() || a.getenv("TERM") == "dumb" || !alone || !isTerminal(a.stderr) || !inForeground(terminal) {
		return func() {}
	}
	out := &foregroundOutput{file: terminal}
	d := newDisplay(describe, mpb.WithOutput(out), mpb.ForceTTY(), mpb.WithAutoRefresh(), mpb.WithWidth(cmp.Or(screenOf(terminal).width, 80)))
	direct := a.config.Logger
	a.config.Logger = a.newLogger(logOutput{out, d.screen})
	a.onProgress(d.show)
	return func() {
		d.close()
		a.config.Logger = direct
	}
}

// onProgress adds a handler of Progress events.
func (a *app) onProgress(handle func(subscriber.Progress)) {
	earlier := a.config.OnEvent
	a.config.OnEvent = func(event subscriber.Event) {
		if progress, ok := event.(subscriber.Progress); ok {
			handle(progress)
		}
		if earlier != nil {
			earlier(event)
		}
	}
}

func newDisplay(describe func(subscriber.Progress) string, options ...mpb.ContainerOption) *display {
	d := &display{screen: mpb.New(options...), bars: map[string]*mpb.Bar{}, describe: describe}
	d.line.Store(new("starting"))
	d.footer = d.screen.New(0, mpb.NopStyle(), mpb.BarPriority(math.MaxInt32),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string { return *d.line.Load() })))
	return d
}

// close clears the bars and the line off the terminal.
func (d *display) close() {
	for _, bar := range d.bars {
		bar.Abort(true)
	}
	d.footer.Abort(true)
	d.screen.Wait()
}

func (d *display) show(p subscriber.Progress) {
	d.line.Store(new(d.describe(p)))
	shown := map[string]bool{}
	set := func(key, label string, done, total int64) {
		shown[key] = true
		if d.bars[key] == nil {
			d.bars[key] = d.newBar(label, done)
		}
		d.bars[key].SetTotal(total, false)
		d.bars[key].SetCurrent(done)
	}
	if p.BytesDone < p.BytesTotal {
		set(totalBar, "all tables", p.BytesDone, p.BytesTotal)
	}
	for _, table := range p.Tables {
		if table.State == subscriber.StateCopying && table.BytesTotal > 0 {
			set(table.String(), oneLine(table.String()), table.BytesCopied, table.BytesTotal)
		}
	}
	for key, bar := range d.bars {
		if !shown[key] {
			bar.Abort(true)
			delete(d.bars, key)
		}
	}
}

// newBar measures the rate from first on, since an earlier run may have copied that much.
func (d *display) newBar(label string, first int64) *mpb.Bar {
	started := time.Now()
	return d.screen.AddBar(0,
		mpb.PrependDecorators(decor.Name(fmt.Sprintf("%-*.*s", labelWidth, labelWidth, label))),
		mpb.AppendDecorators(decor.Any(func(s decor.Statistics) string {
			return formatBytes(s.Current) + " / " + formatBytes(s.Total) + describePace(s.Current-first, s.Total-s.Current, time.Since(started))
		}, decor.WCSyncWidthR)))
}
