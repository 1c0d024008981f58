package ldap_test

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	goldap "github.com/go-ldap/ldap/v3"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const (
	base     = "ou=people,dc=lab"
	password = "secret"
	// students are more than the server gives in one page.
	students = 25
)

// slapdConf gives nobody more than 10 entries at once. The reader may page through them all, and the rest may not.
const slapdConf = `
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
pidfile %[1]s/pid
TLSCertificateFile %[1]s/cert.pem
TLSCertificateKeyFile %[1]s/key.pem
database mdb
dbnosync
directory %[1]s
suffix dc=lab
rootdn cn=admin,dc=lab
rootpw %[2]s
limits dn.exact="cn=reader,dc=lab" size=10 size.pr=10 size.prtotal=unlimited
limits * size=10
`

// server is a real OpenLDAP on loopback, which is the test's alone.
type server struct {
	t        *testing.T
	dir, url string
	admin    *goldap.Conn
}

func startServer(t *testing.T) *server {
	const slapd = "/usr/sbin/slapd"
	_, err := os.Stat(slapd)
	fixture.Require(t, err == nil, "slapd")
	s := &server{t: t, dir: t.TempDir()}
	s.writeCertificate()
	s.write("password", password+"\n")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.url = "ldap://" + listener.Addr().String()
	require.NoError(t, listener.Close())

	// With -d, slapd stays in the foreground.
	conf := s.write("conf", fmt.Sprintf(slapdConf, s.dir, password))
	daemon := exec.Command(slapd, "-d", "0", "-h", s.url, "-f", conf)
	daemon.Stderr = t.Output()
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		require.NoError(t, daemon.Process.Kill())
		_ = daemon.Wait() // It was killed.
	})
	require.Eventually(t, func() bool {
		s.admin, err = goldap.DialURL(s.url)
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	t.Cleanup(func() { _ = s.admin.Close() })
	require.NoError(t, s.admin.Bind("cn=admin,dc=lab", password))

	s.add("dc=lab", "objectClass=dcObject", "objectClass=organization", "o=lab")
	s.add(base, "objectClass=organizationalUnit")
	s.add("cn=reader,dc=lab", "objectClass=person", "sn=reader", "userPassword="+password)
	s.add("cn=Grace Hopper,dc=lab", "objectClass=person", "sn=Hopper")
	s.addPerson("ada", "cn=Ada Lovelace", "mail=ada@example.org", "departmentNumber=Physics")
	for i := range students {
		s.addPerson(fmt.Sprint("s", i), fmt.Sprint("cn=Student ", i), "manager=UID=ada, "+base, "departmentNumber=Law")
	}
	return s
}

func (s *server) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// add makes an entry of name=value pairs.
func (s *server) add(dn string, pairs ...string) {
	values, request := map[string][]string{}, goldap.NewAddRequest(dn, nil)
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		values[name] = append(values[name], value)
	}
	for name, all := range values {
		request.Attribute(name, all)
	}
	require.NoError(s.t, s.admin.Add(request))
}

func (s *server) addPerson(login string, pairs ...string) {
	s.add("uid="+login+","+base, append(pairs, "objectClass=inetOrgPerson", "sn=x")...)
}

func (s *server) remove(login string) {
	require.NoError(s.t, s.admin.Del(goldap.NewDelRequest("uid="+login+","+base, nil)))
}

func (s *server) settings() site.LDAP {
	return site.LDAP{
		URL: s.url, Base: base, PageSize: 7, BindDN: "cn=reader,dc=lab", PasswordFile: filepath.Join(s.dir, "password"),
		Attributes: map[string]string{"supervisor": "manager", "Department": "departmentnumber"},
	}
}

// writeCertificate borrows the one that Go's test servers have for 127.0.0.1.
func (s *server) writeCertificate() {
	https := httptest.NewTLSServer(nil)
	defer https.Close()
	key, err := x509.MarshalPKCS8PrivateKey(https.TLS.Certificates[0].PrivateKey)
	require.NoError(s.t, err)
	s.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: https.Certificate().Raw})))
	s.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
}
