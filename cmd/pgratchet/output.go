package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/lmittmann/tint"
	"golang.org/x/term"
)

// report prints a result as JSON if that was asked for, and otherwise calls forPeople.
func report[T any](a *app, result T, forPeople func()) error {
	if !a.json {
		forPeople()
		return nil
	}
	encoder := json.NewEncoder(a.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

func (a *app) logsJSON() bool { return strings.EqualFold(a.logFormat, "json") }

func (a *app) parseLogFlags() error {
	if err := a.level.UnmarshalText([]byte(strings.TrimSuffix(strings.ToLower(a.logLevel), "ing"))); err != nil {
		return fmt.Errorf("--log-level is %q, and must be debug, info, warn or error", a.logLevel)
	}
	if format := strings.ToLower(a.logFormat); format != "text" && format != "plain" && format != "json" {
		return fmt.Errorf("--log-format is %q, and must be text or json", a.logFormat)
	}
	return nil
}

// newLogger writes to out, which leads to stderr.
func (a *app) newLogger(out io.Writer) *slog.Logger {
	if a.logsJSON() {
		return slog.New(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: a.level}))
	}
	plain := !isTerminal(a.stderr) || a.getenv("NO_COLOR") != "" || a.getenv("TERM") == "dumb"
	return slog.New(tint.NewTextHandler(out, &tint.Options{Level: a.level, TimeFormat: time.DateTime, NoColor: plain}))
}

func isTerminal(stream io.Writer) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func formatSeconds(seconds float64) string {
	if seconds < 60 {
		return fmt.Sprintf("%.1fs", seconds)
	}
	return (time.Duration(seconds) * time.Second).String()
}

// formatBytes uses PostgreSQL's units.
func formatBytes(bytes int64) string {
	value, units := float64(bytes), []string{"B", "kB", "MB", "GB", "TB"}
	for ; value >= 1024 && len(units) > 1; units = units[1:] {
		value /= 1024
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", value), ".0") + " " + units[0]
}

func plural[Number int | int64](count Number, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}
