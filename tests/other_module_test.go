package tests

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// The manual's test is built in a module of its own, which can reach nothing internal.
func TestTheManualsTestPassesInAnotherModuleAndFailsAsShown(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/testing.md")
	require.NoError(t, err)
	blocks := regexp.MustCompile("(?s)```(?:go|diff)\n(.*?)```").FindAllStringSubmatch(string(page), -1)
	code, failure := blocks[0][1], blocks[1][1]
	require.Less(t, strings.Count(code, "\n"), 20)

	project, err := filepath.Abs("..")
	require.NoError(t, err)
	directory := t.TempDir()
	for name, text := range map[string]string{
		"shop_test.go":   code,
		"broken_test.go": strings.NewReplacer("trim(name)", "name", "TestNamesAreTrimmed", "TestBroken").Replace(code),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(directory, name), []byte(text), 0o600))
	}
	inModule := func(arguments ...string) *process {
		command := exec.Command("go", arguments...)
		command.Dir = directory
		return spawn(t, command)
	}
	inModule("mod", "init", "shop").requireExit(0)
	inModule("work", "init", ".", project).requireExit(0)
	output := inModule("test", "-v", "-vet=off", ".").requireExit(1).stdout.String()
	require.Contains(t, output, "--- PASS: TestNamesAreTrimmed")
	require.Contains(t, strings.ReplaceAll(output, "\n        ", "\n"), failure)
}
