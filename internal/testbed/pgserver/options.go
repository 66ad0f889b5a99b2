package pgserver

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Options adjusts a new server. The zero value suits logical replication in tests.
type Options struct {
	// Settings go into postgresql.conf after the defaults, so ALTER SYSTEM can still change them.
	Settings map[string]string
	// Password, if set, is the superuser's, and authentication is SCRAM instead of trust.
	Password string
	// InitdbArgs come last on initdb's command line.
	InitdbArgs []string
}

var defaultSettings = map[string]string{
	"listen_addresses":        loopback,
	"unix_socket_directories": "",
	"wal_level":               "logical",
	"fsync":                   "off",
	"wal_init_zero":           "off",
	"max_replication_slots":   "100",
	"max_wal_senders":         "100",
	"max_connections":         "400",
	"shared_buffers":          "32MB",
}

var settingEscaper = strings.NewReplacer(`\`, `\\`, `'`, `''`, "\n", `\n`)

// appendSettings relies on the last line for a setting being the one that counts.
func appendSettings(dataDir string, settings map[string]string) error {
	var lines strings.Builder
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		fmt.Fprintf(&lines, "%s = '%s'\n", name, settingEscaper.Replace(settings[name]))
	}
	file, err := os.OpenFile(filepath.Join(dataDir, "postgresql.conf"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	_, err = file.WriteString(lines.String())
	return errors.Join(err, file.Close())
}
