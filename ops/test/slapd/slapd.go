// Package slapd gives tests a real OpenLDAP server on loopback, with a small lab in it.
package slapd

import (
	"fmt"
	"net"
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
	// Base is the subtree that has the people.
	Base     = "ou=people,dc=lab"
	password = "secret"
	// Students are more than the server gives in one page.
	Students = 25
)

// slapdConf gives nobody more than 10 entries at once. The reader may page through them all, and the rest may not.
const slapdConf = `
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
modulepath /usr/lib/ldap
moduleload back_mdb
pidfile %[1]s/pid
TLSCertificateFile %[3]s
TLSCertificateKeyFile %[4]s
database mdb
dbnosync
directory %[1]s
suffix dc=lab
rootdn cn=admin,dc=lab
rootpw %[2]s
limits dn.exact="cn=reader,dc=lab" size=10 size.pr=10 size.prtotal=unlimited
limits * size=10
`

// Server is a real OpenLDAP on loopback, which is the test's alone.
type Server struct {
	// CAFile has the certificate with which it answers StartTLS.
	URL, CAFile string

	t     *testing.T
	dir   string
	admin *goldap.Conn
}

// Start returns a server that has Ada and her students. It stops when the test ends.
func Start(t *testing.T) *Server {
	const slapd = "/usr/sbin/slapd"
	_, err := os.Stat(slapd)
	fixture.Require(t, err == nil, "slapd")
	s := &Server{t: t, dir: t.TempDir()}
	var keyFile string
	s.CAFile, keyFile = fixture.Certificate(t)
	s.write("password", password+"\n")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.URL = "ldap://" + listener.Addr().String()
	require.NoError(t, listener.Close())

	// With -d, slapd stays in the foreground.
	conf := s.write("conf", fmt.Sprintf(slapdConf, s.dir, password, s.CAFile, keyFile))
	daemon := exec.Command(slapd, "-d", "0", "-h", s.URL, "-f", conf)
	daemon.Stderr = t.Output()
	require.NoError(t, daemon.Start())
	t.Cleanup(func() {
		require.NoError(t, daemon.Process.Kill())
		_ = daemon.Wait() // It was killed.
	})
	require.Eventually(t, func() bool {
		s.admin, err = goldap.DialURL(s.URL)
		return err == nil
	}, time.Minute, 20*time.Millisecond)
	t.Cleanup(func() { _ = s.admin.Close() })
	require.NoError(t, s.admin.Bind("cn=admin,dc=lab", password))

	s.Add("dc=lab", "objectClass=dcObject", "objectClass=organization", "o=lab")
	s.Add(Base, "objectClass=organizationalUnit")
	s.Add("cn=reader,dc=lab", "objectClass=person", "sn=reader", "userPassword="+password)
	s.Add("cn=Grace Hopper,dc=lab", "objectClass=person", "sn=Hopper")
	s.AddPerson("ada", "cn=Ada Lovelace", "mail=ada@example.org", "departmentNumber=Physics")
	for i := range Students {
		s.AddPerson(fmt.Sprint("s", i), fmt.Sprint("cn=Student ", i), "manager=UID=ada, "+Base, "departmentNumber=Law")
	}
	return s
}

func (s *Server) write(name, content string) string {
	path := filepath.Join(s.dir, name)
	require.NoError(s.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// Add makes an entry of name=value pairs.
func (s *Server) Add(dn string, pairs ...string) {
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

// AddPerson makes an entry under Base.
func (s *Server) AddPerson(login string, pairs ...string) {
	s.Add("uid="+login+","+Base, append(pairs, "objectClass=inetOrgPerson", "sn=x")...)
}

// Remove deletes a person.
func (s *Server) Remove(login string) {
	require.NoError(s.t, s.admin.Del(goldap.NewDelRequest("uid="+login+","+Base, nil)))
}

// Settings are those of a site that reads the people in several pages.
func (s *Server) Settings() site.LDAP {
	return site.LDAP{
		URL: s.URL, Base: Base, PageSize: 7, BindDN: "cn=reader,dc=lab", PasswordFile: filepath.Join(s.dir, "password"),
		Attributes: map[string]string{"supervisor": "manager", "Department": "departmentnumber"},
	}
}
