package main

import (
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCompletionAndHelpWorkWithBrokenVariables(t *testing.T) {
	broken := map[string]string{"PGRATCHET_CONFIG": "missing.yaml", "PGRATCHET_LOG_LEVEL": "loud"}
	for line, want := range map[string]string{
		"completion bash":                "__start_pgratchet",
		"help run":                       "--metrics",
		"__complete ver":                 "verify",
		"__complete run --on-conflict s": "source-wins",
		"__complete wait --log-level d":  "debug",
	} {
		var out strings.Builder
		a := &app{stdout: &out, stderr: io.Discard, getenv: func(name string) string { return broken[name] }}
		require.Equal(t, exitYes, a.execute(t.Context(), strings.Fields(line)), line)
		require.Contains(t, out.String(), want)
	}
}

func TestHelpFitsEightyColumns(t *testing.T) {
	pages := []string{""}
	for _, command := range (&app{}).newRoot().Commands() {
		pages = append(pages, command.Name())
	}
	for _, page := range pages {
		var out strings.Builder
		a := &app{stdout: &out, stderr: io.Discard, getenv: func(string) string { return "" }}
		require.Equal(t, exitYes, a.execute(t.Context(), strings.Fields("help "+page)))
		for line := range strings.SplitSeq(out.String(), "\n") {
			assert.LessOrEqual(t, len(line), 80, line)
		}
	}
}
