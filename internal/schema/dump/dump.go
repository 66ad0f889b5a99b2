package dump

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/pgratchet/pgratchet/internal/pg"
	"github.com/pgratchet/pgratchet/internal/problem"
)

var errLocked = errors.New("the source's schema cannot be dumped while a table is locked or being altered")

// Options say how to dump.
type Options struct {
	// Tools is the directory that FindTools chose.
	Tools          string
	NoOwner, NoACL bool
	// Only, if not nil, limits the plan to these objects, their parts, and what they need.
	Only []Address
}

// dump returns the source's schema, less the given relations, as entries in the order to create them.
// Their text is in the given encoding.
func dump(ctx context.Context, source *pg.Endpoint, options Options, encoding string, without []pg.Name) ([]entry, error) {
	directory, err := os.MkdirTemp("", "pgratchet-schema-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(directory)
	archive := filepath.Join(directory, "schema.dump")
	arguments := []string{
		"--format=custom", "--compress=0", "--schema-only", "--encoding=" + encoding, "--file=" + archive,
		"--no-publications", "--no-subscriptions", "--exclude-schema=pgratchet",
	}
	if options.Only != nil {
		// It locks every table while a deployment may be under way. In a deadlock, it must be the one to give way.
		arguments = append(arguments, "--lock-wait-timeout=700")
	}
	for _, name := range without {
		arguments = append(arguments, "--exclude-table="+name.Quoted())
	}
	command, err := source.Command(ctx, directory, filepath.Join(options.Tools, "pg_dump"), arguments...)
	if err != nil {
		return nil, err
	}
	if _, err := output(ctx, command); err != nil {
		if options.Only != nil && strings.Contains(err.Error(), "LOCK TABLE") && !strings.Contains(err.Error(), "permission denied") {
			return nil, problem.Retry(errLocked)
		}
		return nil, err
	}
	restore := func(arguments ...string) (string, error) {
		return output(ctx, exec.CommandContext(ctx, filepath.Join(options.Tools, "pg_restore"), append(arguments, archive)...))
	}
	list, err := restore("--list")
	if err != nil {
		return nil, err
	}
	arguments = []string{"--verbose", "--file=-", "--no-tablespaces"}
	if options.NoOwner {
		arguments = append(arguments, "--no-owner")
	}
	if options.NoACL {
		arguments = append(arguments, "--no-acl")
	}
	before, beforeErr := restore(append(arguments, "--section=pre-data")...)
	after, afterErr := restore(append(arguments, "--section=post-data")...)
	headings := parseList(list)
	return append(parseScript(before, headings, false), parseScript(after, headings, true)...), errors.Join(beforeErr, afterErr)
}

func output(ctx context.Context, command *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	stdout, err := command.Output()
	if err == nil || ctx.Err() != nil {
		return string(stdout), ctx.Err()
	}
	return "", &problem.Problem{
		Object: filepath.Base(command.Path), Cause: "failed", Err: fmt.Errorf("%w: %s", err, strings.TrimSpace(stderr.String())),
		Fix: "put right what it reports and run again, or create the schema yourself and use --schema none",
	}
}
