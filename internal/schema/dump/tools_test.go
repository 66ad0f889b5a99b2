package dump

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func fakeTools(t *testing.T, major int) string {
	directory := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho 'pg_dump (PostgreSQL) %d.2 (Debian)'\n", major)
	require.NoError(t, os.WriteFile(filepath.Join(directory, "pg_dump"), []byte(script), 0o700))
	return directory
}

func TestFindTools(t *testing.T) {
	globs := installGlobs
	installGlobs = nil
	t.Cleanup(func() { installGlobs = globs })
	installed, path := map[int]string{}, []string{t.TempDir()}
	for _, major := range []int{18, 14, 17, 15} {
		installed[major] = fakeTools(t, major)
		path = append(path, installed[major])
	}
	t.Setenv("PATH", strings.Join(path, string(os.PathListSeparator)))

	for _, c := range []struct{ source, target, want int }{{14, 18, 18}, {14, 17, 17}, {14, 16, 15}, {16, 16, 17}, {17, 14, 17}, {18, 14, 18}} {
		got, err := FindTools(t.Context(), "", c.source, c.target)
		require.NoError(t, err)
		require.Equal(t, installed[c.want], got, "%+v", c)
	}
	_, err := FindTools(t.Context(), installed[15], 16, 18)
	require.ErrorContains(t, err, "the newest found is 15")
	_, err = FindTools(t.Context(), t.TempDir(), 16, 18)
	require.ErrorContains(t, err, "install postgresql-client-18")
}
