package pgserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const debianEntry = "debian"

// aptConfig keeps apt's writes inside one directory and drops the system's hooks.
const aptConfig = `Dir::State::Lists "%[1]s/lists";
Dir::State::extended_states "%[1]s/extended_states";
Dir::Cache "%[1]s";
Dir::Cache::Archives "%[1]s/archives";
Dir::Log "%[1]s";
Debug::NoLocking "true";
Acquire::Languages "none";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
`

// debianChoice is some packages, and the directory of theirs whose programs are wanted.
type debianChoice struct {
	packages   []string
	programDir string
}

func installFromDebian(ctx context.Context, wanted int) (Install, error) {
	cache, err := openCache()
	if err != nil {
		return Install{}, err
	}
	var choices []debianChoice
	for _, major := range nearestFirst(wanted) {
		version := strconv.Itoa(major)
		choices = append(choices, debianChoice{[]string{"postgresql-" + version, "postgresql-client-" + version}, "usr/lib/postgresql/" + version + "/bin"})
	}
	return cache.install(ctx, debianEntry, func(into installation) error { return unpackFromDebian(ctx, into, "PostgreSQL 14 to 18", choices) })
}

// unpackFromDebian takes the first choice on offer. Installing it would need root, and start a service.
func unpackFromDebian(ctx context.Context, into installation, what string, choices []debianChoice) error {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return errors.New("apt-get is not on PATH")
	}
	aptDir, root := filepath.Join(into.prefix, "apt"), filepath.Join(into.prefix, "root")
	defer os.RemoveAll(aptDir)
	chosen, err := downloadPackages(ctx, into, aptDir, what, choices)
	if err != nil {
		return err
	}
	if err := unpackPackages(ctx, into, filepath.Join(aptDir, "archives"), root, chosen.packages); err != nil {
		return err
	}
	return writeLaunchers(filepath.Join(into.prefix, "bin"), root, filepath.Join(root, chosen.programDir))
}

// downloadPackages also fetches the dependencies that this system lacks.
func downloadPackages(ctx context.Context, into installation, aptDir, what string, choices []debianChoice) (none debianChoice, err error) {
	for _, dir := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(aptDir, dir), 0o755); err != nil {
			return none, err
		}
	}
	config := filepath.Join(aptDir, "apt.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, aptConfig, aptDir), 0o644); err != nil {
		return none, err
	}
	// A broken third-party source fails the update but need not matter.
	updateOutput, updateErr := into.run(ctx, "apt-get", "-c", config, "-qq", "update")
	names, err := into.run(ctx, "apt-cache", "-c", config, "pkgnames")
	if err != nil {
		return none, errors.Join(updateErr, err)
	}
	for _, choice := range choices {
		if slices.Contains(strings.Fields(names), choice.packages[0]) {
			download := []string{"-c", config, "-qq", "install", "--download-only", "--reinstall", "--no-install-recommends"}
			_, err := into.run(ctx, "apt-get", append(download, choice.packages...)...)
			return choice, err
		}
	}
	return none, errors.Join(fmt.Errorf("apt offers no %s; check its sources and the network\n%s", what, updateOutput), updateErr)
}

func unpackPackages(ctx context.Context, into installation, archives, root string, packages []string) error {
	files, err := os.ReadDir(archives)
	if err != nil {
		return err
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), "_")
		// The C library must stay the one that matches the system's loader.
		isLibrary := strings.HasPrefix(name, "lib") && name != "libc6"
		if isLibrary || strings.HasPrefix(name, "postgresql-") || slices.Contains(packages, name) {
			if _, err := into.run(ctx, "dpkg-deb", "--extract", filepath.Join(archives, file.Name()), root); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeLaunchers makes the programs find the unpacked libraries whoever runs them,
// so that binDir can be put on PATH like that of any other installation.
func writeLaunchers(binDir, root, programDir string) error {
	var libraryDirs []string
	for _, parent := range []string{"lib", "usr/lib"} {
		entries, _ := os.ReadDir(filepath.Join(root, parent))
		for _, entry := range entries {
			if strings.Contains(entry.Name(), "-linux-") {
				libraryDirs = append(libraryDirs, filepath.Join(root, parent, entry.Name()))
			}
		}
	}
	programs, err := os.ReadDir(programDir)
	if err != nil {
		return err
	}
	if err := os.Mkdir(binDir, 0o755); err != nil {
		return err
	}
	for _, program := range programs {
		script := fmt.Appendf(nil, "#!/bin/sh\nexport LD_LIBRARY_PATH=%s\nexec %s \"$@\"\n",
			shellQuote(strings.Join(libraryDirs, ":")), shellQuote(filepath.Join(programDir, program.Name())))
		if err := os.WriteFile(filepath.Join(binDir, program.Name()), script, 0o755); err != nil {
			return err
		}
	}
	return nil
}

func shellQuote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
