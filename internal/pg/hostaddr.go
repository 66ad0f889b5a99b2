package pg

import (
	"net/netip"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// hostAddresses is libpq's hostaddr, which the driver lacks: where to reach each host.
// The host's name still counts for its certificate and in the password file.
type hostAddresses struct{ names, addresses []string }

// parseHostAddresses reports false unless each host has one numeric address.
func parseHostAddresses(hosts, addresses string) (_ hostAddresses, ok bool) {
	h := hostAddresses{names: strings.Split(hosts, ","), addresses: strings.Split(addresses, ",")}
	if hosts == "" {
		h.names = make([]string, len(h.addresses))
	}
	if len(h.names) != len(h.addresses) {
		return h, false
	}
	for i, address := range h.addresses {
		if _, err := netip.ParseAddr(address); err != nil {
			return h, false
		}
		// For these the driver would expect a socket, and leave out TLS.
		if h.names[i] == "" || strings.HasPrefix(h.names[i], "/") {
			h.names[i] = address
		}
	}
	return h, true
}

// redirect points a configuration that was parsed with the names at the addresses.
func (h hostAddresses) redirect(config *pgconn.Config) {
	// The driver has an entry for each host and each TLS mode that it tries.
	modes := (1 + len(config.Fallbacks)) / len(h.addresses)
	config.Host = h.addresses[0]
	for i, fallback := range config.Fallbacks {
		fallback.Host = h.addresses[(i+1)/modes]
	}
}
