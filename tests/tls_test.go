package tests

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/testbed/pgserver"
	"github.com/pgratchet/pgratchet/internal/testbed/pgtest"
)

const (
	// certifiedHost never resolves.
	certifiedHost = "shop.invalid"
	certifiedRole = "certified"
	keyPassword   = "open sesame"
)

// newCertificate signs itself, and serves both a server on loopback and certifiedRole.
func newCertificate(t *testing.T) (certificate string, key *pem.Block) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"127.0.0.1", certifiedHost}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = certifiedRole
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, &private.PublicKey, private)
	require.NoError(t, err)
	keyDER, err := x509.MarshalECPrivateKey(private)
	require.NoError(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER})), &pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}
}

// requireTLS makes a server refuse plain connections by anyone but its superuser. It returns the
// files of its certificate, and of that one's key under keyPassword.
func requireTLS(t *testing.T, server *pgserver.Server) (certificateFile, lockedKeyFile string) {
	certificate, key := newCertificate(t)
	database := pgtest.NewDatabase(t, server)
	for name, content := range map[string]string{
		"server.crt": certificate, "server.key": string(pem.EncodeToMemory(key)),
		"pg_hba.conf": "host all postgres 127.0.0.1/32 trust\nhostssl all " + certifiedRole + " 127.0.0.1/32 cert\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
	} {
		// The server creates the file, so that its account owns it.
		path := filepath.Join(server.DataDir(), name)
		database.Exec("COPY (SELECT) TO '" + path + "'")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		require.NoError(t, os.Chmod(path, 0o600))
	}
	database.Exec("ALTER SYSTEM SET ssl_ca_file = 'server.crt'")
	database.Exec("ALTER SYSTEM SET ssl = on")
	database.Exec("SELECT pg_reload_conf()")
	database.Await("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")

	//nolint:staticcheck // The driver reads no other kind of encrypted key.
	locked, err := x509.EncryptPEMBlock(rand.Reader, key.Type, key.Bytes, []byte(keyPassword), x509.PEMCipherAES256)
	require.NoError(t, err)
	return tempFile(t, certificate), tempFile(t, string(pem.EncodeToMemory(locked)))
}
