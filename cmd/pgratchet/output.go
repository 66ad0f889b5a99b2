package main

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"strings"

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

func (a *app) newLogger() (*slog.Logger, error) {
	var level slog.Level
	if err := level.UnmarshalText([]byte(strings.TrimSuffix(strings.ToLower(a.logLevel), "ing"))); err != nil {
		return nil, fmt.Errorf("--log-level is %q, and must be debug, info, warn or error", a.logLevel)
	}
	if a.logsJSON() {
		return slog.New(slog.NewJSONHandler(a.stderr, &slog.HandlerOptions{Level: level})), nil
	}
	if format := strings.ToLower(a.logFormat); format != "text" && format != "plain" {
		return nil, fmt.Errorf("--log-format is %q, and must be text or json", a.logFormat)
	}
	plain := !isTerminal(a.stderr) || a.getenv("NO_COLOR") != ""
	return slog.New(tint.NewHandler(a.stderr, &tint.Options{Level: level, TimeFormat: "2006-01-02 15:04:05", NoColor: plain})), nil
}

func isTerminal[Stream any](stream Stream) bool {
	file, ok := any(stream).(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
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
