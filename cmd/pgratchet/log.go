package main

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/lmittmann/tint"
)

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
