package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"strconv"
	"strings"
	"syscall"
)

// account is the operating system user that servers run as.
type account struct {
	credential *syscall.Credential // nil for the current user
}

func serverAccount() (account, error) {
	if os.Geteuid() != 0 {
		return account{}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return account{}, fmt.Errorf("PostgreSQL refuses to run as root; add the user nobody, or run as another user: %w", err)
	}
	// Parsed as signed because on macOS nobody is -2.
	uid, uidErr := strconv.ParseInt(nobody.Uid, 10, 64)
	gid, gidErr := strconv.ParseInt(nobody.Gid, 10, 64)
	return account{credential: &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
}

func (a account) own(path string) error {
	if a.credential == nil {
		return nil
	}
	return os.Chown(path, int(a.credential.Uid), int(a.credential.Gid))
}

func (a account) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = "/"
	// Messages are matched in English.
	cmd.Env = append(environWithoutPostgres(), "LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: a.credential}
	return cmd
}

func (a account) run(ctx context.Context, program string, args ...string) (string, error) {
	output, err := outputOf(a.command(ctx, program, args...))
	if err != nil && a.credential != nil && strings.Contains(strings.ToLower(err.Error()), "permission denied") {
		err = fmt.Errorf("%w\nroot's servers run as nobody, who must be able to read the installation and enter $TMPDIR", err)
	}
	return output, err
}
