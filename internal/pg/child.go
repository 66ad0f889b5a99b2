package pg

import (
	"context"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// childOptions pins what pg_dump leaves as it finds it, though it changes how constants are written.
const childOptions = "-c standard_conforming_strings=on -c lc_monetary=C"

// notForChildren are the secrets, and the keys that only the driver knows.
var notForChildren = []string{
	"password", "sslpassword", "replication", "database", "default_query_exec_mode", "statement_cache_capacity", "description_cache_capacity",
}

// Command prepares a libpq program to connect to this database. Passwords travel in its
// environment or in a file under privateDir, never in its arguments.
func (e *Endpoint) Command(ctx context.Context, privateDir, program string, arguments ...string) (*exec.Cmd, error) {
	environment := os.Environ()
	if e.config.Password != "" {
		environment = append(environment, "PGPASSWORD="+e.config.Password)
	}
	var keyPassword string
	connString := filterParameters(e.connString, func(key, value string) bool {
		if key == "sslpassword" {
			keyPassword = value
		}
		// The driver takes unknown keys for server settings; libpq refuses them.
		_, serverSetting := e.config.RuntimeParams[key]
		return !serverSetting && !slices.Contains(notForChildren, key)
	})
	connString = withParameter(connString, "options", strings.TrimSpace(e.config.RuntimeParams["options"]+" "+childOptions))
	if e.config.Database != "" {
		environment = append(environment, "PGDATABASE="+e.config.Database)
	}
	if keyPassword != "" {
		// No variable carries this one.
		file := filepath.Join(privateDir, "service.conf")
		if err := os.WriteFile(file, []byte("[key]\nsslpassword="+keyPassword+"\n"), 0o600); err != nil {
			return nil, err
		}
		environment = append(environment, "PGSERVICEFILE="+file, "PGSERVICE=key")
	}
	command := exec.CommandContext(ctx, program, append(arguments, "--no-password", "--dbname="+connString)...)
	command.Env = environment
	return command, nil
}

var (
	keywordPair = regexp.MustCompile(`(?s)([^\s=]+)\s*=\s*('(?:[^'\\]|\\.)*'|(?:[^\s\\]|\\.)*)`)
	escapedChar = regexp.MustCompile(`(?s)\\(.)`)
)

// filterParameters rewrites a connection string with only the parameters that keep
// accepts, and without the password of a URL's user.
func filterParameters(connString string, keep func(key, value string) bool) string {
	if scheme, rest, ok := strings.Cut(connString, "://"); ok && isScheme(scheme) {
		return scheme + "://" + filterURL(rest, keep)
	}
	var kept []string
	for _, pair := range keywordPair.FindAllStringSubmatch(connString, -1) {
		value := pair[2]
		if len(value) >= 2 && value[0] == '\'' {
			value = value[1 : len(value)-1]
		}
		if keep(pair[1], escapedChar.ReplaceAllString(value, "$1")) {
			kept = append(kept, pair[0])
		}
	}
	return strings.Join(kept, " ")
}

// withParameter adds a parameter to a connection string of either form.
func withParameter(connString, key, value string) string {
	if scheme, _, ok := strings.Cut(connString, "://"); !ok || !isScheme(scheme) {
		// It goes first, since a last key with no value would take it for one.
		return key + "='" + strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value) + "' " + connString
	}
	separator := "?"
	if strings.Contains(connString, "?") {
		separator = "&"
	}
	return connString + separator + key + "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
}

func filterURL(rest string, keep func(key, value string) bool) string {
	var user string
	authority, _, _ := strings.Cut(rest, "/")
	if at := strings.LastIndex(authority, "@"); at >= 0 && !strings.Contains(strings.SplitN(authority[:at], ":", 2)[0], "?") {
		name, _, _ := strings.Cut(authority[:at], ":")
		user, rest = name+"@", rest[at+1:]
	}
	location, query, _ := strings.Cut(rest, "?")
	var kept []string
	for pair := range strings.SplitSeq(query, "&") {
		rawKey, rawValue, _ := strings.Cut(pair, "=")
		key, _ := url.PathUnescape(rawKey)
		value, _ := url.PathUnescape(rawValue)
		if key != "" && keep(key, value) {
			kept = append(kept, pair)
		}
	}
	if len(kept) == 0 {
		return user + location
	}
	return user + location + "?" + strings.Join(kept, "&")
}
