package pgserver

import (
	"errors"
	"os"
	"path/filepath"
)

const workspacePattern = "pgratchet-server-*"

// workspace is a server's temporary directory. It stays locked while the process
// that made it lives, which tells an abandoned one from one in use.
type workspace struct {
	dir  string
	lock *os.File
}

func newWorkspace(owner account) (workspace, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err != nil {
		return workspace{}, err
	}
	removeAbandonedWorkspaces(parent)
	dir, err := os.MkdirTemp(parent, workspacePattern)
	if err != nil {
		return workspace{}, err
	}
	w := workspace{dir: dir}
	if err := w.prepare(owner); err != nil {
		return workspace{}, errors.Join(err, w.remove())
	}
	return w, nil
}

func (w *workspace) prepare(owner account) (err error) {
	if w.lock, err = os.Open(w.dir); err != nil {
		return err
	}
	if _, err := tryLock(w.lock); err != nil {
		return err
	}
	// The data directory comes after the lock: until it exists, other processes keep away.
	if err := os.Mkdir(w.dataDir(), 0o700); err != nil {
		return err
	}
	return errors.Join(owner.own(w.dataDir()), os.Chmod(w.dir, 0o711))
}

func (w workspace) dataDir() string      { return filepath.Join(w.dir, "data") }
func (w workspace) logFile() string      { return filepath.Join(w.dir, "server.log") }
func (w workspace) passwordFile() string { return filepath.Join(w.dir, "password") }

func (w workspace) remove() error {
	defer w.lock.Close()
	return os.RemoveAll(w.dir)
}

// removeAbandonedWorkspaces is best effort: what it cannot delete only costs disk space.
func removeAbandonedWorkspaces(parent string) {
	dirs, _ := filepath.Glob(filepath.Join(parent, workspacePattern))
	for _, dir := range dirs {
		if info, err := os.Lstat(dir); err != nil || !isOwnDir(info) || !exists(workspace{dir: dir}.dataDir()) {
			continue
		}
		lock, err := os.Open(dir)
		if err != nil {
			continue
		}
		if abandoned, _ := tryLock(lock); abandoned {
			_ = os.RemoveAll(dir)
		}
		lock.Close()
	}
}
