package tests

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
)

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// runPage runs the shell blocks of a page as one script, with OLD and NEW set. The hooks run after the block that holds their key.
func runPage(t *testing.T, p *pair, blocks []string, hooks map[string]string) {
	t.Helper()
	script := "set -eu\n"
	for _, block := range blocks {
		script += block
		for key, hook := range hooks {
			if strings.Contains(block, key) {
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

func shellBlocksOf(t *testing.T, page string) (blocks []string) {
	t.Helper()
	text, err := os.ReadFile(page)
	require.NoError(t, err)
	for _, match := range shellBlock.FindAllStringSubmatch(string(text), -1) {
		blocks = append(blocks, match[1])
	}
	return blocks
}

func newShop(t *testing.T) *pair {
	p := newPair(t)
	p.source.Exec("CREATE TABLE item (id serial PRIMARY KEY, name text); INSERT INTO item (name) VALUES ('before')")
	return p
}

// runRunbook writes an item at each stage, to the URL of the moment, and requires the old database to have all in the end.
func runRunbook(t *testing.T, p *pair, blocks []string, oldURL, newURL string) {
	t.Helper()
	insert := func(url, name string) string {
		return fmt.Sprintf(`psql -X '%s' -c "INSERT INTO item (name) VALUES ('%s')"`, url, name)
	}
	runPage(t, p, blocks, map[string]string{
		"pgratchet status":  insert(oldURL, "while streaming"),
		"cutover --reverse": insert(newURL, "on the new database"),
		"pgratchet drop":    insert(oldURL, "after the rollback"),
	})
	require.Equal(t, []string{"1|before", "2|while streaming", "3|on the new database", "4|after the rollback"}, p.source.Texts("TABLE item ORDER BY id"))
	require.Empty(t, p.footprint())
	require.Zero(t, p.target.Int("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"))
}

func isPgBouncerWay(block string) bool { return strings.Contains(block, "--pgbouncer") }

func TestTheRunbookMigratesAndRollsBack(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	runRunbook(t, p, slices.DeleteFunc(shellBlocksOf(t, "../docs/migration.md"), isPgBouncerWay), p.source.URL, p.target.URL)
}

func TestTheRunbookSwitchesPgBouncerThereAndBack(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	pool := newPool(p)
	directory := filepath.Dir(pool.DatabasesFile())
	require.NoError(t, os.WriteFile(filepath.Join(directory, "new.ini"), []byte(pgserver.DatabasesSection(entryFor(p.target))), 0o600))
	blocks := []string{fmt.Sprintf("cd '%s'; CONSOLE='%s'\n", directory, pool.console())}
	for _, block := range shellBlocksOf(t, "../docs/migration.md") {
		// It stands instead of the block before it.
		if isPgBouncerWay(block) {
			blocks = blocks[:len(blocks)-1]
		}
		blocks = append(blocks, block)
	}
	runRunbook(t, p, blocks, pool.URL(poolName), pool.URL(poolName))
}

func TestTheReadmeReachesCutover(t *testing.T) {
	t.Parallel()
	p := newShop(t)
	var usage []string
	for _, block := range shellBlocksOf(t, "../README.md") {
		if strings.Contains(block, "pgratchet cutover") {
			// The example's own addresses give way to the test's.
			commands := regexp.MustCompile(`(?m)^export .*\n`).ReplaceAllString(block, "")
			usage = append(usage, `export PGRATCHET_SOURCE="$OLD" PGRATCHET_TARGET="$NEW"`+"\n"+commands)
		}
	}
	require.Len(t, usage, 1)
	runPage(t, p, usage, nil)
	require.EqualValues(t, 2, p.target.Int("INSERT INTO item (name) VALUES ('new') RETURNING id"))
}
