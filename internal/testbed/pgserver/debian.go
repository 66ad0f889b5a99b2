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

// installFromDebian unpacks the distribution's packages instead of installing them,
// which would need root and start a service.
func installFromDebian(ctx context.Context, wanted int) (Install, error) {
	if _, err := exec.LookPath("apt-get"); err != nil {
		return Install{}, errors.New("apt-get is not on PATH")
	}
	cache, err := openCache()
	if err != nil {
		return Install{}, err
	}
	return cache.install(ctx, debianEntry, func(into installation) error {
		aptDir, root := filepath.Join(into.prefix, "apt"), filepath.Join(into.prefix, "root")
		defer os.RemoveAll(aptDir)
		major, err := downloadPackages(ctx, into, aptDir, wanted)
		if err != nil {
			return err
		}
		if err := unpackPackages(ctx, into, filepath.Join(aptDir, "archives"), root); err != nil {
			return err
		}
		return writeLaunchers(filepath.Join(into.prefix, "bin"), root, major)
	})
}

// downloadPackages fetches the nearest version on offer with the dependencies this system lacks.
func downloadPackages(ctx context.Context, into installation, aptDir string, wanted int) (major int, err error) {
	for _, dir := range []string{"lists/partial", "archives/partial"} {
		if err := os.MkdirAll(filepath.Join(aptDir, dir), 0o755); err != nil {
			return 0, err
		}
	}
	config := filepath.Join(aptDir, "apt.conf")
	if err := os.WriteFile(config, fmt.Appendf(nil, aptConfig, aptDir), 0o644); err != nil {
		return 0, err
	}
	// A broken third-party source fails the update but need not matter.
	updateOutput, updateErr := into.run(ctx, "apt-get", "-c", config, "-qq", "update")
	names, err := into.run(ctx, "apt-cache", "-c", config, "pkgnames", "postgresql-1")
	if err != nil {
		return 0, errors.Join(updateErr, err)
	}
	for _, major := range nearestFirst(wanted) {
		version := strconv.Itoa(major)
		if slices.Contains(strings.Fields(names), "postgresql-"+version) {
			_, err := into.run(ctx, "apt-get", "-c", config, "-qq", "install", "--download-only", "--reinstall",
				"--no-install-recommends", "postgresql-"+version, "postgresql-client-"+version)
			return major, err
		}
	}
	return 0, errors.Join(fmt.Errorf("apt offers no PostgreSQL 14 to 18; check its sources and the network\n%s", updateOutput), updateErr)
}

func unpackPackages(ctx context.Context, into installation, archives, root string) error {
	files, err := os.ReadDir(archives)
	if err != nil {
		return err
	}
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name(), "_")
		// The C library must stay the one that matches the system's loader.
		isLibrary := strings.HasPrefix(name, "lib") && name != "libc6"
		if isLibrary || strings.HasPrefix(name, "postgresql-") {
			if _, err := into.run(ctx, "dpkg-deb", "--extract", filepath.Join(archives, file.Name()), root); err != nil {
				return err
			}
		}
	}
	return nil
}

// writeLaunchers makes the programs find the unpacked libraries whoever runs them,
// so that binDir can be put on PATH like that of any other installation.
func writeLaunchers(binDir, root string, major int) error {
	var libraryDirs []string
	for _, parent := range []string{"lib", "usr/lib"} {
		entries, _ := os.ReadDir(filepath.Join(root, parent))
		for _, entry := range entries {
			if strings.Contains(entry.Name(), "-linux-") {
				libraryDirs = append(libraryDirs, filepath.Join(root, parent, entry.Name()))
			}
		}
	}
	programDir := filepath.Join(root, "usr/lib/postgresql", strconv.Itoa(major), "bin")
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
