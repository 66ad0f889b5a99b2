package dump

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/pgratchet/pgratchet/internal/problem"
)

// installGlobs are where packages put versions that are not on the PATH.
var installGlobs = []string{
	"/usr/lib/postgresql/*/bin", "/usr/pgsql-*/bin", "/usr/libexec/postgresql*", "/usr/local/pgsql/bin",
	"/opt/homebrew/opt/postgresql@*/bin", "/usr/local/opt/postgresql@*/bin", "/opt/homebrew/opt/libpq/bin", "/usr/local/opt/libpq/bin",
	"/Applications/Postgres.app/Contents/Versions/*/bin",
}

var toolVersion = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// FindTools returns a directory with a pg_dump that can read the source:
// the given one if there is one, or else the best installed.
func FindTools(ctx context.Context, given string, sourceMajor, targetMajor int) (string, error) {
	directories := []string{given}
	if given == "" {
		directories = filepath.SplitList(os.Getenv("PATH"))
		for _, glob := range installGlobs {
			matches, _ := filepath.Glob(glob)
			directories = append(directories, matches...)
		}
	}
	best, bestMajor, newest := "", 0, 0
	for _, directory := range directories {
		if !filepath.IsAbs(directory) && given == "" {
			continue
		}
		directory, _ = filepath.Abs(directory)
		major := majorOf(ctx, filepath.Join(directory, "pg_dump"))
		newest = max(newest, major)
		if major >= sourceMajor && (best == "" || suitsBetter(major, bestMajor, targetMajor)) {
			best, bestMajor = directory, major
			if major == targetMajor {
				break
			}
		}
	}
	if best != "" {
		return best, nil
	}
	found := "none was found"
	if newest > 0 {
		found = fmt.Sprintf("the newest found is %d", newest)
	}
	return "", &problem.Problem{
		Object: "pg_dump", Cause: fmt.Sprintf("%d or newer is needed to copy the schema, and %s", sourceMajor, found),
		Fix: fmt.Sprintf("install postgresql-client-%d, or name its directory with --pg-bin, or create the schema yourself and use --schema none",
			max(sourceMajor, targetMajor)),
	}
}

// suitsBetter prefers the newest version that is no newer than the target, since a dump is
// written for servers of its own version and later.
func suitsBetter(major, than, target int) bool {
	if major <= target {
		return than > target || major > than
	}
	return than > major
}

// FindToolsForBoth is FindTools for a pg_dump that can read the target as well.
func FindToolsForBoth(ctx context.Context, given string, sourceMajor, targetMajor int) (string, error) {
	newer := max(sourceMajor, targetMajor)
	return FindTools(ctx, given, newer, newer)
}

func majorOf(ctx context.Context, program string) int {
	output, _ := exec.CommandContext(ctx, program, "--version").Output()
	if match := toolVersion.FindSubmatch(output); match != nil {
		major, _ := strconv.Atoi(string(match[1]))
		return major
	}
	return 0
}
