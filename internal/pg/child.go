package pg

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// childOptions pins what pg_dump leaves as it finds it, though it changes how names and constants are written.
const childOptions = "-c standard_conforming_strings=on -c quote_all_identifiers=off -c lc_monetary=C -c bytea_output=hex -c TimeZone=UTC"

// notForChildren are the secrets, the keys that only the driver knows, and the service, which is passed on as a copy.
var notForChildren = []string{
	"password", "sslpassword", "replication", "database", "service", "servicefile",
	"default_query_exec_mode", "statement_cache_capacity", "description_cache_capacity",
}

// Command prepares a libpq program to connect to this database. Passwords travel in its
// environment or in a file under privateDir, never in its arguments. Its session is that of the holder.
func (e *Endpoint) Command(ctx context.Context, holder Holder, privateDir, program string, arguments ...string) (*exec.Cmd, error) {
	serviceFile := filepath.Join(privateDir, "service.conf")
	if err := os.WriteFile(serviceFile, []byte("[pgratchet]\n"+e.childService()), 0o600); err != nil {
		return nil, err
	}
	connString := filterParameters(withoutURLPassword(e.connString), func(key, _ string) bool { return e.forChildren(key) })
	options := e.config.RuntimeParams["options"] + " " + childOptions
	if holder.EndsWithClient {
		options += fmt.Sprintf(" -c client_connection_check_interval=%d", lookoutInterval.Milliseconds())
	}
	connString = withParameter(connString, "options", strings.TrimSpace(options))
	connString = withParameter(connString, "application_name", holder.Application)
	command := exec.CommandContext(ctx, program, append(arguments, "--no-password", "--dbname="+connString)...)
	command.SysProcAttr = childAttributes()
	// Its messages are told apart by their English text.
	command.Env = append(os.Environ(), "PGSERVICEFILE="+serviceFile, "PGSERVICE=pgratchet", "LANGUAGE=en")
	if e.config.Password != "" {
		command.Env = append(command.Env, "PGPASSWORD="+e.config.Password)
	}
	if e.config.Database != "" {
		command.Env = append(command.Env, "PGDATABASE="+e.config.Database)
	}
	return command, nil
}

func (e *Endpoint) forChildren(key string) bool {
	// The driver takes unknown keys for server settings; libpq refuses them.
	_, serverSetting := e.config.RuntimeParams[key]
	return !serverSetting && !slices.Contains(notForChildren, key)
}

// childService returns the user's service with the key's password, which no variable carries.
// It leaves out the database and the password, since a service would outrank their variables.
func (e *Endpoint) childService() (lines string) {
	for _, key := range slices.Sorted(maps.Keys(e.service)) {
		if e.forChildren(key) && key != "dbname" {
			lines += key + "=" + e.service[key] + "\n"
		}
	}
	if e.keyPassword != "" {
		lines += "sslpassword=" + e.keyPassword + "\n"
	}
	return lines
}
