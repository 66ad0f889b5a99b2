package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// runPage runs the shell blocks of a page as one script, with OLD and NEW set. The hooks run after the block that holds their key.
func runPage(t *testing.T, p *pair, blocks [][]string, hooks map[string]string) {
	t.Helper()
	script := "set -eu\n"
	for _, block := range blocks {
		script += block[1]
		for key, hook := range hooks {
			if strings.Contains(block[1], key) {
				script += hook + "\n"
				delete(hooks, key)
			}
		}
	}
	require.Empty(t, hooks, "the page has no such commands")
	shell := exec.Command("sh", "-c", script)
	for _, variable := range pgratchet(t).Env {
		if path, ok := strings.CutPrefix(variable, "PATH="); ok {
			variable = "PATH=" + filepath.Dir(binary) + string(os.PathListSeparator) + path
		}
		shell.Env = append(shell.Env, variable)
	}
	shell.Env = append(shell.Env, "OLD="+p.source.URL, "NEW="+p.target.URL, "PGRATCHET_NAME="+p.config.Name)
	// A failure must not leave the script's `pgratchet run` behind.
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	running := spawn(t, shell)
	t.Cleanup(func() { _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL) })
	running.requireExit(0)
}

func shellBlocksOf(t *testing.T, page string) [][]string {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	return shellBlock.FindAllStringSubmatch(string(text), -1)
}

func newShop(t *testing.T) *pair {
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id serial PRIMARY KEY, name text); INSERT INTO item (name) VALUES ('before')")
	return p
}

func TestTheRunbookMigratesAndRollsBack(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	runPage(t, p, shellBlocksOf(t, "../docs/migration.md"), map[string]string{
		"pgratchet status":  `psql -X "$OLD" -c "INSERT INTO item (name) VALUES ('while streaming')"`,
		"cutover --reverse": `psql -X "$NEW" -c "INSERT INTO item (name) VALUES ('on the new database')"`,
	})
	p.source.Exec("INSERT INTO item (name) VALUES ('after the rollback')")
	require.Equal(t, []string{"1|before", "2|while streaming", "3|on the new database", "4|after the rollback"}, p.source.Texts("TABLE item ORDER BY id"))
	require.Empty(t, p.footprint())
	require.Zero(t, p.target.Int("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))
}

func TestTheReadmeReachesCutover(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	var usage [][]string
	for _, block := range shellBlocksOf(t, "../README.md") {
		if strings.Contains(block[1], "pgratchet cutover") {
			// The example's own addresses give way to the test's.
			commands := regexp.MustCompile(`(?m)^export .*\n`).ReplaceAllString(block[1], "")
			usage = append(usage, []string{"", `export PGRATCHET_SOURCE="$OLD" PGRATCHET_TARGET="$NEW"` + "\n" + commands})
		}
	}
	require.Len(t, usage, 1)
	runPage(t, p, usage, nil)
	require.EqualValues(t, 2, p.target.Int("INSERT INTO item (name) VALUES ('new') RETURNING id"))
}
