package pgserver

import (
	"context"
	"fmt"
	"os/exec"
	"strconv"
)

func installFromCondaForge(ctx context.Context, major int) (Install, error) {
	cache, err := openCache()
	if err != nil {
		return Install{}, err
	}
	manager, ok := findCondaManager()
	if !ok {
		return Install{}, fmt.Errorf("none of micromamba, mamba and conda is on PATH; install one of them, "+
			"or put the bin directory of a PostgreSQL %d server on PATH", major)
	}
	entry := strconv.Itoa(major)
	install, err := cache.install(ctx, entry, func(into installation) error {
		_, err := into.run(ctx, manager, "create", "--yes", "--prefix", into.prefix,
			"--override-channels", "--channel", "conda-forge", "postgresql="+entry)
		return err
	})
	if err == nil && install.Major != major {
		return Install{}, fmt.Errorf("%s holds PostgreSQL %d; delete it", cache.prefix(entry), install.Major)
	}
	return install, err
}

func findCondaManager() (string, bool) {
	for _, name := range []string{"micromamba", "mamba", "conda"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, true
		}
	}
	return "", false
}
