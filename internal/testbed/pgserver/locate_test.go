package pgserver

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// emptyCache avoids t.TempDir, which the account of root's servers cannot enter.
func emptyCache(t *testing.T) cache {
	t.Helper()
	dir, err := os.MkdirTemp("", "pgserver-cache-")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(dir)) })
	require.NoError(t, os.Chmod(dir, 0o755))
	return cache{dir: dir}
}

func linkInto(into installation, install Install) error {
	return errors.Join(os.Mkdir(into.prefix, 0o755), os.Symlink(install.BinDir, filepath.Join(into.prefix, "bin")))
}

func TestInterruptedInstallIsRedoneOnce(t *testing.T) {
	ctx, cache, working := t.Context(), emptyCache(t), testInstall(t)
	_, err := cache.install(ctx, "entry", func(into installation) error {
		return errors.Join(linkInto(into, working), errors.New("interrupted"))
	})
	require.ErrorContains(t, err, "interrupted")
	_, err = cache.lookup(ctx, "entry")
	require.ErrorContains(t, err, "not completely installed")

	var fills atomic.Int32
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			install, err := cache.install(ctx, "entry", func(into installation) error {
				fills.Add(1)
				return linkInto(into, working)
			})
			assert.NoError(t, err)
			assert.Equal(t, working.Major, install.Major)
		})
	}
	callers.Wait()
	require.EqualValues(t, 1, fills.Load())
}

func TestForeignDirectoryInCacheIsKept(t *testing.T) {
	cache := emptyCache(t)
	require.NoError(t, os.Mkdir(cache.prefix("16"), 0o755))
	_, err := cache.install(t.Context(), "16", nil)
	require.ErrorContains(t, err, "is unusable")
	require.DirExists(t, cache.prefix("16"))
}

func TestDirectoryOthersCanChangeIsNotTrusted(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "cache")
	require.NoError(t, makeTrustedDir(dir))

	require.NoError(t, os.Symlink(dir, dir+"-link"))
	require.ErrorContains(t, makeTrustedDir(dir+"-link"), "refusing")

	require.NoError(t, os.Chmod(dir, 0o777))
	require.ErrorContains(t, makeTrustedDir(dir), "refusing")

	if os.Geteuid() == 0 {
		require.NoError(t, errors.Join(os.Chmod(dir, 0o755), os.Chown(dir, 1, 1)))
		require.ErrorContains(t, makeTrustedDir(dir), "refusing")
	}
}

func TestUnobtainableVersion(t *testing.T) {
	t.Setenv("PATH", testInstall(t).BinDir)
	t.Setenv(cacheVariable, emptyCache(t).dir)
	_, err := Locate(t.Context(), 99)
	require.ErrorContains(t, err, "micromamba")

	install, err := LocateNearest(t.Context(), 99)
	require.NoError(t, err)
	require.Contains(t, supportedMajors, install.Major)
}

func TestNearestPrefersNewerOnATie(t *testing.T) {
	require.Equal(t, []int{16, 17, 15, 18, 14}, nearestFirst(16))
}
