package pg

import (
	"cmp"
	"maps"
	"os"
	"path/filepath"

	"github.com/jackc/pgservicefile"
)

// parameters are libpq's connection options, by key.
type parameters map[string]string

// parameterVariables covers the parameters that the driver ignores, or reads and does not give back.
var parameterVariables = map[string]string{
	"host": "PGHOST", "hostaddr": "PGHOSTADDR", "service": "PGSERVICE", "servicefile": "PGSERVICEFILE",
	"sslcrl": "PGSSLCRL", "sslcrldir": "PGSSLCRLDIR", "sslpassword": "PGSSLPASSWORD", "target_session_attrs": "PGTARGETSESSIONATTRS",
}

// resolveParameters ranks the string over its service, and that over the environment, as libpq does.
// It also returns the service's own. A service that cannot be read is left for the driver to report.
func resolveParameters(connString string) (effective, service parameters) {
	stated := statedParameters(connString)
	effective, service = parameters{}, parameters{}
	for key, variable := range parameterVariables {
		effective[key] = os.Getenv(variable)
	}
	if name := cmp.Or(stated["service"], effective["service"]); name != "" {
		maps.Copy(service, readService(cmp.Or(stated["servicefile"], effective["servicefile"]), name))
	}
	maps.Copy(effective, service)
	maps.Copy(effective, stated)
	return effective, service
}

func readService(path, name string) parameters {
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, ".pg_service.conf")
	}
	file, err := pgservicefile.ReadServicefile(path)
	if err != nil {
		return nil
	}
	service, err := file.GetService(name)
	if err != nil {
		return nil
	}
	return service.Settings
}
