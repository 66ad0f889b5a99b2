package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

// recordArguments returns a directory whose pg_dump writes its arguments to a file.
func recordArguments(t *testing.T, install pgserver.Install) (directory, file string) {
	directory = t.TempDir()
	file = filepath.Join(directory, "arguments")
	script := fmt.Sprintf("#!/bin/sh\necho \"$@\" >>'%s'\nexec '%s' \"$@\"\n", file, filepath.Join(install.BinDir, "pg_dump"))
	require.NoError(t, os.WriteFile(filepath.Join(directory, "pg_dump"), []byte(script), 0o700))
	return directory, file
}

func TestPasswordShowsNowhere(t *testing.T) {
	t.Parallel()
	// The wrong password holds the right one, so one search finds either.
	const secret = "Zq7hunter2"
	server := pgtest.Private(t, pgtest.Source(t), pgserver.Options{Password: secret})
	tools, arguments := recordArguments(t, server.Install())
	// Each is completed with the password, the port and the database.
	for form, format := range map[string]string{
		"url":        "postgresql://postgres:%s@127.0.0.1:%d/%s",
		"key=value":  "password=%s host=127.0.0.1 user=postgres port=%d dbname=%s",
		"PGPASSWORD": "%.0shost=127.0.0.1 user=postgres port=%d dbname=%s",
	} {
		t.Run(form, func(t *testing.T) {
			t.Parallel()
			p, otlp := newPairOn(t, server, server), startCollector(t, "http/protobuf")
			p.source.Exec(createItems + addItems)
			login := func(password string) (variables []string) {
				p.config.Source = fmt.Sprintf(format, password, server.Port(), p.source.Name)
				p.config.Target = fmt.Sprintf(format, password, server.Port(), p.target.Name)
				if form == "PGPASSWORD" {
					variables = []string{"PGPASSWORD=" + password}
				}
				return append(variables, otlp.variables...)
			}
			seen := map[string]string{}
			try := func(password string, code int, words ...string) string {
				done := p.cliWith(login(password), append(words, "--log-level", "debug")...).requireExit(code)
				printed := done.stdout.String() + done.stderr.String()
				seen[strings.Join(words, " ")] += printed
				return printed
			}
			for _, command := range []string{"check", "run", "status"} {
				require.Contains(t, try(secret+"x", 1, command), "password authentication failed")
			}

			run := p.runWatched(login(secret), "--log-level", "debug", "--pg-bin", tools)
			try(secret, 0, "wait", "--timeout", "2m")
			try(secret, 0, "status", "--json")
			try(secret, 0, "verify")
			_, seen["metrics"] = run.get("/metrics")
			// A lost connection takes the path by which errors are logged and stored.
			p.source.Exec("SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots WHERE slot_name = $1", p.config.Name)
			run.awaitLog("will try again")
			run.stop()
			recorded, err := os.ReadFile(arguments)
			require.NoError(t, err)
			seen["log"], seen["telemetry"], seen["arguments"] = run.stderr.String(), otlp.received(), string(recorded)
			seen["state"] = p.target.Text("SELECT schema_to_xml('pgratchet', false, false, '')::text")
			for _, place := range []string{"log", "telemetry", "arguments", "state", "metrics"} {
				require.Contains(t, seen[place], p.config.Name, "%s was not captured", place)
			}
			for place, text := range seen {
				require.NotContains(t, text, secret, place)
			}
		})
	}
}
