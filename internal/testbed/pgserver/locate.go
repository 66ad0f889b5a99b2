package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

var supportedMajors = []int{18, 17, 16, 15, 14}

// Locate finds an installation of exactly that major version, or installs one
// from conda-forge if micromamba, mamba or conda is on PATH.
func Locate(ctx context.Context, major int) (Install, error) {
	if install, ok := findInstalled(ctx, major); ok {
		return install, nil
	}
	install, err := installFromCondaForge(ctx, major)
	if err != nil {
		return Install{}, fmt.Errorf("PostgreSQL %d was not found and could not be installed: %w", major, err)
	}
	return install, nil
}

// LocateNearest is [Locate] for callers that can do with another version. It falls back to
// the closest installed one from 14 to 18, and last to unpacking Debian's packages in the cache.
func LocateNearest(ctx context.Context, major int) (Install, error) {
	install, exactErr := Locate(ctx, major)
	if exactErr == nil || ctx.Err() != nil {
		return install, exactErr
	}
	for _, other := range nearestFirst(major) {
		if install, ok := findInstalled(ctx, other); ok {
			return install, nil
		}
	}
	install, err := installFromDebian(ctx, major)
	if err != nil {
		return Install{}, errors.Join(exactErr, fmt.Errorf("no other version could be had from Debian's packages: %w", err))
	}
	return install, nil
}

// nearestFirst orders the supported versions by distance from major, the newer first on a tie.
func nearestFirst(major int) []int {
	distance := func(other int) int { return max(other-major, major-other) }
	majors := slices.Clone(supportedMajors)
	slices.SortStableFunc(majors, func(a, b int) int { return distance(a) - distance(b) })
	return majors
}

func findInstalled(ctx context.Context, major int) (Install, bool) {
	for _, binDir := range append(packagedBinDirs(major), pathBinDirs()...) {
		if install, err := inspect(ctx, binDir); err == nil && install.Major == major {
			return install, true
		}
	}
	// An unusable cache is reported by the attempt to install into it.
	if cache, err := openCache(); err == nil {
		for _, entry := range []string{strconv.Itoa(major), debianEntry} {
			if install, err := cache.lookup(ctx, entry); err == nil && install.Major == major {
				return install, true
			}
		}
	}
	return Install{}, false
}

func packagedBinDirs(major int) []string {
	layouts := []string{
		"/usr/lib/postgresql/%d/bin",
		"/usr/pgsql-%d/bin",
		"/opt/homebrew/opt/postgresql@%d/bin",
		"/usr/local/opt/postgresql@%d/bin",
		"/home/linuxbrew/.linuxbrew/opt/postgresql@%d/bin",
	}
	dirs := make([]string, len(layouts))
	for i, layout := range layouts {
		dirs[i] = fmt.Sprintf(layout, major)
	}
	return dirs
}

// pathBinDirs follows links, because often only some of the programs are linked into PATH.
func pathBinDirs() []string {
	var dirs []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		server, err := filepath.EvalSymlinks(filepath.Join(dir, "postgres"))
		if err == nil && filepath.IsAbs(server) {
			dirs = append(dirs, filepath.Dir(server))
		}
	}
	return dirs
}
