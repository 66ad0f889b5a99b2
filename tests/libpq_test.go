package tests

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"math/big"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/pgratchet/pgratchet/internal/pgserver"
	"github.com/pgratchet/pgratchet/internal/pgtest"
)

// requireTLS makes a server refuse plain connections by anyone but its superuser, and returns its certificate.
func requireTLS(t *testing.T, server *pgserver.Server) (certificate string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"127.0.0.1"}, IsCA: true, BasicConstraintsValid: true,
	}
	template.Subject.CommonName = "127.0.0.1"
	certificateDER, err := x509.CreateCertificate(rand.Reader, template, template, &key.PublicKey, key)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)
	certificate = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificateDER}))

	database := pgtest.NewDatabase(t, server)
	for name, content := range map[string]string{
		"server.crt": certificate, "server.key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})),
		"pg_hba.conf": "host all postgres 127.0.0.1/32 trust\nhostssl all all 127.0.0.1/32 scram-sha-256\n",
	} {
		// The server creates the file, so that its account owns it.
		path := filepath.Join(server.DataDir(), name)
		database.Exec("COPY (SELECT) TO '" + path + "'")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		require.NoError(t, os.Chmod(path, 0o600))
	}
	database.Exec("ALTER SYSTEM SET ssl = on")
	database.Exec("SELECT pg_reload_conf()")
	database.Await("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")
	return certificate
}

func TestLibpqWaysOfConnectingWorkForPgDumpToo(t *testing.T) {
	t.Parallel()
	server := pgtest.Private(t, pgtest.Source(t), pgserver.Options{})
	file := func(content string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return path
	}
	root, port := file(requireTLS(t, server)), fmt.Sprint(server.Port())
	pgtest.NewDatabase(t, server).Exec("CREATE ROLE app LOGIN SUPERUSER PASSWORD 'p@ss: w/rd'")
	service := file("[old]\nhost=127.0.0.1\nport=" + port + "\nuser=app\npassword=p@ss: w/rd\nsslmode=verify-full\nsslrootcert=" + root + "\n")

	for name, c := range map[string]struct {
		// source is completed with the database's name.
		source      string
		environment []string
	}{
		"url": {source: "postgresql://app:p%40ss%3A%20w%2Frd@127.0.0.1:" + port + "/?sslmode=verify-full&sslrootcert=" + root +
			"&keepalives=1&keepalives_idle=30&gssencmode=disable&options=-c%20work_mem%3D8MB&dbname="},
		"password file": {"host=127.0.0.1 port=" + port + " user=app sslmode=require dbname=", []string{"PGPASSFILE=" + file(`127.0.0.1:*:*:app:p@ss\: w/rd`+"\n")}},
		"service file":  {"service=old dbname=", []string{"PGSERVICEFILE=" + service}},
		"variables": {"dbname=", []string{
			"PGHOST=127.0.0.1", "PGPORT=" + port, "PGUSER=app", "PGPASSWORD=p@ss: w/rd", "PGSSLMODE=verify-ca", "PGSSLROOTCERT=" + root,
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPairOn(t, server, pgtest.Target(t))
			p.source.Exec("CREATE TABLE item (id serial PRIMARY KEY); INSERT INTO item DEFAULT VALUES")
			command := pgratchet(t, "run", "--source", c.source+p.source.Name, "--target", p.config.Target+"?sslmode=disable", "--name", p.config.Name)
			command.Env = append(command.Env, c.environment...)
			run := spawn(t, command)
			p.waitFor(run)
			p.source.Exec("INSERT INTO item DEFAULT VALUES")
			p.requireEqual()
		})
	}
}
