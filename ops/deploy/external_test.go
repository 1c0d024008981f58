package deploy_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// selfSigned writes a certificate for loopback that serves as authority, server and client.
func selfSigned(t *testing.T) (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(t, err)
	encoded, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(t, err)
	write := func(kind string, der []byte) string {
		return writeFile(t, t.TempDir(), "file.pem", string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})))
	}
	return write("CERTIFICATE", signed), write("PRIVATE KEY", encoded)
}

// behindTLS puts mutual TLS in front of a port of the engine, which has none of its own.
func behindTLS(t *testing.T, host, cert, key string) string {
	pair, err := tls.LoadX509KeyPair(cert, key)
	require.NoError(t, err)
	clients := x509.NewCertPool()
	clients.AddCert(pair.Leaf)
	listener, err := tls.Listen("tcp", "127.0.0.1:0",
		&tls.Config{Certificates: []tls.Certificate{pair}, ClientCAs: clients,
			ClientAuth: tls.RequireAndVerifyClientCert})
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			if inner, err := net.Dial("tcp", host); err == nil {
				go relay(inner, outer)
				go relay(outer, inner)
			}
		}
	}()
	return listener.Addr().String()
}

func TestTLSAndCredentials(t *testing.T) {
	t.Parallel()
	cert, key := selfSigned(t)
	stranger, _ := selfSigned(t)
	natsHost := testbed.NATSFromConfig(t, fmt.Sprintf(`jetstream {}
		authorization {user: sluice, password: "s3cret/N"}
		tls {cert_file: %q, key_file: %q, ca_file: %[1]q, verify: true}`, cert, key)).Addr().String()
	engine := startEngine(t, t.TempDir(), shippedUsers(t))
	native := behindTLS(t, parse(t, engine.URL).Host, cert, key)
	https := behindTLS(t, parse(t, engine.HTTPURL).Host, cert, key)
	cli := onlyNATS(t, "tls://sluice:s3cret%2FN@"+natsHost)
	for _, server := range []string{"NATS", "CLICKHOUSE"} {
		cli = with(cli, "SLUICE_"+server+"_CA="+cert, "SLUICE_"+server+"_CERT="+cert, "SLUICE_"+server+"_KEY="+key)
	}
	for i, address := range []string{
		"clickhouse://sluice_writer:s3cretW@" + native + "/sluice?secure=true",
		"https://sluice_writer:s3cretW@" + https + "/sluice",
	} {
		cli = with(cli, clickHouseAt(address))
		cli.Must("import", "--cluster", "lab", oneRun(t, i+1))
		assert.Equal(t, fmt.Sprint(8*(i+1)), value(cli, "SELECT sum(gpu_hours) FROM jobs"))
	}

	closed := testbed.FreeAddress(t)
	for setting, cause := range map[string]string{
		"SLUICE_NATS_CA=" + stranger:                                              "certificate",
		"SLUICE_CLICKHOUSE_CA=" + stranger:                                        "certificate",
		natsAt("tls://sluice:s3cretX@" + natsHost):                                "Authorization Violation",
		natsAt("tls://s3cretToken@" + natsHost):                                   "Authorization Violation",
		natsAt("tls://sluice:s3cret/N@" + natsHost):                               "malformed",
		natsAt("tls://sluice:s3cret%zz@" + natsHost):                              "malformed",
		natsAt("nats://sluice:s3cretN@" + closed):                                 "connecting to NATS",
		clickHouseAt("clickhouse://w:s3cretX@" + native):                          "Authentication failed",
		clickHouseAt("https://w:s3cretX@" + https):                                "Authentication failed",
		clickHouseAt("https://w:s3cret#W@" + https):                               "malformed",
		clickHouseAt("https://" + closed + "?s3cret@" + https):                    "malformed",
		clickHouseAt("clickhouse://w:s3cretW@" + closed):                          "refused",
		clickHouseAt("https://w:s3cretW@" + closed):                               "refused",
		clickHouseAt("https://" + closed + "/sluice?username=w&password=s3cret@"): "refused",
	} {
		for _, args := range [][]string{{"status"}, {"work", "--help"}} {
			result := with(cli, setting).Run(args...)
			assert.NotContains(t, result.Stdout+result.Stderr, "s3cret", setting)
			if len(args) == 1 {
				assertFails(t, result, cause)
			}
		}
	}
}

func TestNewerFormatsAreRefused(t *testing.T) {
	t.Parallel()
	const cause = "has format version 3, and this sluice reads up to 2; upgrade sluice"
	cli := testbed.NewCLI(t)
	cli.Must("import", "--cluster", "lab", oneRun(t, 1))

	newerDatabase := with(cli, natsAt(natsOf(t, cli)), clickHouseAt(testbed.ClickHouse(t)))
	newerDatabase.Must("sql",
		"CREATE OR REPLACE VIEW schema_version AS SELECT toUInt32(3) AS format, toUInt64(0) AS views")
	for _, command := range []string{"work", "usage", "replay"} {
		assertFails(t, newerDatabase.Run(command), cause)
	}

	js := client(t, natsOf(t, cli))
	jobs, err := js.Stream(t.Context(), stream.JobsStream)
	require.NoError(t, err)
	config := jobs.CachedInfo().Config
	config.Metadata["sluice.format"] = "3"
	_, err = js.UpdateStream(t.Context(), config)
	require.NoError(t, err)
	assertFails(t, cli.Run("work"), cause)
	assertFails(t, cli.Run("import", "--cluster", "lab", oneRun(t, 2)), cause)
}
