package pgserver

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Command prepares a client program of the server's installation, such as psql or pgbench.
// Unless its arguments say otherwise, it connects to this server as the superuser.
func (s *Server) Command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, s.install.program(program), args...)
	cmd.Env = append(environWithoutPostgres(),
		"PGHOST="+loopback, "PGPORT="+strconv.Itoa(s.port), "PGUSER="+superuser, "PGPASSWORD="+s.password)
	return cmd
}

// environWithoutPostgres drops PGHOST, PGDATA and the like, which describe the user's own servers.
func environWithoutPostgres() []string {
	return slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "PG") })
}

// outputOf runs cmd and returns what it printed; a failure carries that text in the error instead.
func outputOf(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	text := strings.TrimSpace(string(output))
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(cmd.Path), err, text)
	}
	return text, nil
}
