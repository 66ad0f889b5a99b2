package main

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/pgratchet/pgratchet/subscriber"
)

// shortestWatch is how long a bar must have been watched for its rate to mean something.
const shortestWatch = 2 * time.Second

func describePace(gained, left int64, elapsed time.Duration) string {
	if gained <= 0 || elapsed < shortestWatch {
		return ""
	}
	rate := float64(gained) / elapsed.Seconds()
	return fmt.Sprintf("  %s/s  %s left", formatBytes(int64(rate)), time.Duration(math.Ceil(float64(left)/rate))*time.Second)
}

func describeProgress(p subscriber.Progress) string {
	var parts []string
	switch {
	case p.Phase == "":
		parts = append(parts, "starting")
	case p.Phase == subscriber.PhaseComparing:
		parts = append(parts, string(p.Phase))
	case !p.Connected:
		parts = append(parts, "connecting", "lag "+formatSeconds(p.LagSeconds))
	default:
		parts = append(parts, string(p.Phase))
		if p.Ready < p.Objects {
			parts = append(parts, fmt.Sprintf("%d/%d ready", p.Ready, p.Objects))
		}
		parts = append(parts, "lag "+formatBytes(p.LagBytes)+", "+formatSeconds(p.LagSeconds))
	}
	if p.Health != "" && p.Health != subscriber.HealthHealthy {
		parts = append(parts, string(p.Health))
	}
	return strings.Join(append(parts, describeActivity(p)...), " | ")
}

func describeClone(p subscriber.Progress) string {
	parts := []string{string(p.Phase)}
	if p.Ready < p.Objects {
		parts = append(parts, fmt.Sprintf("%d/%d tables", p.Ready, p.Objects))
	}
	return strings.Join(append(parts, describeActivity(p)...), " | ")
}

func describeActivity(p subscriber.Progress) []string {
	switch {
	case p.Waiting != "":
		return []string{"waiting: " + oneLine(p.Waiting)}
	case len(p.Tables) > 0 && p.Tables[0].State != subscriber.StateCopying:
		return []string{string(p.Tables[0].State) + " " + oneLine(p.Tables[0].String())}
	}
	return nil
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
