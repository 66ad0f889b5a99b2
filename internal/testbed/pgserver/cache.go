package pgserver

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/pgratchet/pgratchet/internal/await"
)

const (
	cacheVariable = "PGRATCHET_POSTGRES_DIR"
	// Root's home is closed to the account that its servers run as.
	rootCacheDir = "/var/tmp/pgratchet-postgres"
)

// cache is a directory of installations. The conda ones cannot be built aside and renamed
// into place, as they embed their path, so ENTRY.unfinished marks one that is incomplete.
type cache struct {
	dir string
}

func openCache() (cache, error) {
	dir, err := makeCacheDir()
	if err != nil {
		return cache{}, fmt.Errorf("%w; set %s to a directory of your own", err, cacheVariable)
	}
	return cache{dir: dir}, nil
}

func makeCacheDir() (string, error) {
	dir := os.Getenv(cacheVariable)
	if dir == "" && os.Geteuid() == 0 {
		return rootCacheDir, makeTrustedDir(rootCacheDir)
	}
	if dir == "" {
		userCache, err := os.UserCacheDir()
		if err != nil {
			return "", err
		}
		dir = filepath.Join(userCache, "pgratchet-postgres")
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}

// makeTrustedDir refuses a directory in which another user could have planted programs.
func makeTrustedDir(dir string) error {
	if err := os.Mkdir(dir, 0o755); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := os.Lstat(dir)
	if err != nil {
		return err
	}
	if !isOwnDir(info) || info.Mode().Perm()&0o022 != 0 {
		return fmt.Errorf("refusing to run programs from %s: it is not a directory that this user owns and alone can write to", dir)
	}
	return nil
}

func isOwnDir(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && info.IsDir() && int(stat.Uid) == os.Geteuid()
}

func (c cache) prefix(entry string) string { return filepath.Join(c.dir, entry) }
func (c cache) marker(entry string) string { return c.prefix(entry) + ".unfinished" }

// lookup needs no lock because it reads the marker last: files it saw half-written still have one.
func (c cache) lookup(ctx context.Context, entry string) (Install, error) {
	install, err := inspect(ctx, filepath.Join(c.prefix(entry), "bin"))
	if exists(c.marker(entry)) {
		return Install{}, fmt.Errorf("%s is not completely installed", c.prefix(entry))
	}
	return install, err
}

// install is ensure for an entry that holds PostgreSQL.
func (c cache) install(ctx context.Context, entry string, fill func(installation) error) (Install, error) {
	if err := c.ensure(ctx, entry, fill); err != nil {
		return Install{}, err
	}
	install, err := c.lookup(ctx, entry)
	if err != nil {
		return Install{}, fmt.Errorf("%s is unusable; delete it, or set %s to another directory: %w", c.prefix(entry), cacheVariable, err)
	}
	return install, nil
}

// ensure has fill create the entry, unless another process does so first.
func (c cache) ensure(ctx context.Context, entry string, fill func(installation) error) error {
	lock, err := os.OpenFile(filepath.Join(c.dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return fmt.Errorf("%w; set %s to a directory you can write to", err, cacheVariable)
	}
	defer lock.Close()
	if err := await.Poll(ctx, pollInterval, func() (bool, error) { return tryLock(lock) }); err != nil {
		return fmt.Errorf("waiting for another installation into %s: %w", c.dir, err)
	}

	prefix, marker := c.prefix(entry), c.marker(entry)
	if exists(prefix) && !exists(marker) {
		return nil
	}
	if err := os.WriteFile(marker, nil, 0o644); err != nil {
		return err
	}
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	if err := fill(installation{prefix: prefix, lock: lock}); err != nil {
		return err
	}
	return os.Remove(marker)
}

// installation is a cache entry being filled.
type installation struct {
	prefix string
	lock   *os.File
}

// run lends the lock to the program, so that one that outlives us still keeps others out.
func (i installation) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.ExtraFiles = []*os.File{i.lock}
	return outputOf(cmd)
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
