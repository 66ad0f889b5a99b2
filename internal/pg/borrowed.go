package pg

import (
	"fmt"
	"maps"

	"github.com/jackc/pgx/v5"
)

// EndpointLike returns an endpoint that connects as a driver's configuration does, and with settings of its own.
func EndpointLike(side Side, config *pgx.ConnConfig) (*Endpoint, error) {
	// The string has the files of the certificates, which a child program needs too.
	pairs, err := readPairs(config.ConnString())
	if err != nil {
		pairs = nil
	}
	stated := parameters{}
	for _, p := range pairs {
		if _, libpq := optionVariables[p.key]; libpq {
			stated[p.key] = p.value
		}
	}
	maps.Copy(stated, config.RuntimeParams)
	delete(stated, "application_name")
	maps.Copy(stated, parameters{"host": config.Host, "port": fmt.Sprint(config.Port), "user": config.User, "dbname": config.Database, "password": config.Password})
	e, err := ParseEndpoint(side, stated.connString())
	if err != nil {
		return nil, err
	}
	e.config.DialFunc, e.config.LookupFunc = config.DialFunc, config.LookupFunc
	e.config.TLSConfig, e.config.Fallbacks, e.config.ValidateConnect = config.TLSConfig, config.Fallbacks, config.ValidateConnect
	return e, nil
}
