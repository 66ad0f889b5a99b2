package telemetry

import "time"

const (
	// paceWindow is how far back the pace is measured, and shortestPace how long it must have been watched to mean something.
	paceWindow   = 5 * time.Minute
	shortestPace = 3 * time.Second
)

// Pace tells from how some work has shrunk when it will be done. Its zero value is ready for use.
type Pace struct{ samples []workLeft }

type workLeft struct {
	amount int64
	at     time.Time
}

// Note records how much is left. Zero ends the work, and so starts the next afresh.
func (p *Pace) Note(left int64, now time.Time) {
	if left <= 0 {
		p.samples = nil
		return
	}
	p.samples = append(p.samples, workLeft{left, now})
	for now.Sub(p.samples[0].at) > paceWindow {
		p.samples = p.samples[1:]
	}
}

// TimeLeft returns nil while there is no work, or it has not been seen to shrink.
func (p *Pace) TimeLeft() *time.Duration {
	if len(p.samples) == 0 {
		return nil
	}
	// From the most that there was, so that new work does not hide the progress.
	most, last := p.samples[0], p.samples[len(p.samples)-1]
	for _, sample := range p.samples {
		if sample.amount > most.amount {
			most = sample
		}
	}
	done, watched := most.amount-last.amount, last.at.Sub(most.at)
	if done == 0 || watched < shortestPace {
		return nil
	}
	const longest = 365 * 24 * time.Hour
	return new(time.Duration(min(float64(watched)*float64(last.amount)/float64(done), float64(longest))))
}
