package pgserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
)

// Install is a PostgreSQL installation that has the server and its client programs.
type Install struct {
	BinDir string
	Major  int
}

var (
	requiredPrograms = []string{"postgres", "initdb", "pg_ctl", "pg_basebackup", "pg_dump", "psql"}
	versionLine      = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)
)

func (i Install) program(name string) string {
	return filepath.Join(i.BinDir, name)
}

// inspect runs the server as the account that will serve with it, which rules out
// installations that lack a shared library or that only root can read.
func inspect(ctx context.Context, binDir string) (Install, error) {
	install := Install{BinDir: binDir}
	for _, name := range requiredPrograms {
		if _, err := os.Stat(install.program(name)); err != nil {
			return Install{}, err
		}
	}
	owner, err := serverAccount()
	if err != nil {
		return Install{}, err
	}
	version, err := owner.run(ctx, install.program("postgres"), "--version")
	if err != nil {
		return Install{}, err
	}
	match := versionLine.FindStringSubmatch(version)
	if match == nil {
		return Install{}, fmt.Errorf("%s printed no PostgreSQL version: %q", install.program("postgres"), version)
	}
	install.Major, err = strconv.Atoi(match[1])
	return install, err
}
