package main

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/subscriber"
)

// configured returns what `pgratchet run` would be given.
func configured(t *testing.T, file string, variables map[string]string, flags ...string) (subscriber.Config, error) {
	path := filepath.Join(t.TempDir(), "pgratchet.yaml")
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	a := &app{stdout: io.Discard, stderr: io.Discard, getenv: func(name string) string { return variables[name] }}
	root := a.newRoot()
	run, _, err := root.Find([]string{"run"})
	require.NoError(t, err)
	run.RunE = func(*cobra.Command, []string) error { return nil }
	root.SetArgs(append([]string{"run", "--config", path}, flags...))
	err = root.Execute()
	return a.config, err
}

func TestFlagsBeatVariablesWhichBeatTheFile(t *testing.T) {
	config, err := configured(t, "name: file\nslot: file\npublication: file\ninclude: [file]\nexclude: [file]\nno-acl: true\ntimeout: 1m\n",
		map[string]string{"PGRATCHET_NAME": "variable", "PGRATCHET_SLOT": "variable", "PGRATCHET_EXCLUDE": `a, "b,c"`, "PGRATCHET_NO_ACL": "off"},
		"--name", "flag", "--include", "flag")
	require.NoError(t, err)
	require.Equal(t, []string{"flag", "variable", "file"}, []string{config.Name, config.Slot, config.Publication})
	require.Equal(t, []string{"flag"}, config.Include)
	require.Equal(t, []string{"a", `"b,c"`}, config.Exclude)
	require.False(t, config.NoACL)
}

func TestConfigFileAsPeopleSaveIt(t *testing.T) {
	for name, file := range map[string]string{
		"plain":           "table-jobs: 10\nno-owner: true\nmax-memory: 1MB\n",
		"BOM and CRLF":    "\uFEFFtable-jobs: 10\r\nno-owner: true\r\nmax-memory: 1MB\r\n",
		"letter case":     "Table_Jobs: 10\nNO-OWNER: Yes\nMax-Memory: 1 mib",
		"copied flags":    "--table-jobs: '10'\n--no-owner: on\n--max-memory: 1024kB\n",
		"document marker": "# jobs\n---\ntable-jobs: 10\nno-owner: 1\nmax-memory: 1M\ninclude:\n---\n",
		"from a web page": "```yaml\ntable-jobs:\u00a010\nno-owner:\n\u00a0\u00a0true\nmax-memory: 1MB\n```\n",
		"leading zero":    "table-jobs: 010\nno-owner: true\nmax-memory: 1MB\n",
		"padded values":   "table-jobs: ' 10 '\nno-owner: \"true\u00a0\"\nmax-memory: >\n  1MB\n",
	} {
		config, err := configured(t, file, nil)
		require.NoError(t, err, name)
		require.Equal(t, 10, config.TableJobs, name)
		require.True(t, config.NoOwner, name)
		require.EqualValues(t, 1<<20, config.MaxMemory, name)
	}
}

func TestConfigFileMistakesAreNamed(t *testing.T) {
	for file, want := range map[string]string{
		"name: a\ntabel-jobs: 2":  `line 2: unknown key "tabel-jobs"; did you mean "table-jobs"?`,
		"name: a\nNAME: b":        "line 2: name is given twice",
		"name: [a, b]":            "takes one value",
		"name: {a: b}":            "must be a value or a list",
		"table-jobs: many":        "must be a whole number",
		"no-owner: maybe":         "must be true or false",
		"yes: true":               `unknown key "yes"`,
		"exclude: *_log":          "quote values that start with *",
		"name=a":                  `expected lines of "flag: value"`,
		"name: a\n---\nslot: b\n": "more than one YAML document",
	} {
		_, err := configured(t, file, nil)
		require.ErrorContains(t, err, want, file)
	}
}
