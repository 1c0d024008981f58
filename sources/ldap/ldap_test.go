package ldap_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slapd"
	"github.com/sluice-hpc/sluice/pipeline/people"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/ldap"
)

// rowsOf spells a login's rows.
func rowsOf(list *schemas.People, login string) (rows []string) {
	for _, m := range list.GetMemberships() {
		if m.Login == login {
			row := fmt.Sprintf("%s|%s|%s|%d-%d", m.Person, m.Supervisor, m.Email, m.From, m.To)
			for _, attribute := range m.Attributes {
				row += "|" + attribute.Name + "=" + attribute.Value
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestAllPagesAreRead(t *testing.T) {
	s := slapd.Start(t)
	s.AddPerson("wei1", "cn=Wei Wang", "manager=cn=grace hopper,dc=lab", "manager=uid=gone,"+slapd.Base)
	s.AddPerson("wei2", "cn=Wei Wang")
	s.AddPerson("ada-admin", "cn=Ada Lovelace", "mail=Ada@example.org")
	withTLS := s.Settings()
	withTLS.CAFile = s.CAFile
	for _, config := range []site.LDAP{s.Settings(), withTLS} {
		require.NoError(t, config.Validate())
		list, err := ldap.Directory{LDAP: config}.People(t.Context(), nil)
		require.NoError(t, err)
		assert.Len(t, list.Memberships, slapd.Students+5)
		assert.Equal(t, []string{"Ada Lovelace||ada@example.org|0-0|department=Physics"}, rowsOf(list, "ada"))
		assert.Equal(t, []string{"Student 24|Ada Lovelace||0-0|department=Law"}, rowsOf(list, "s24"))
		assert.Equal(t, []string{"Wei Wang (wei1)|Grace Hopper||0-0", "Wei Wang (wei1)|gone||0-0"},
			rowsOf(list, "wei1"))
	}
}

func TestAnAnswerThatIsEmptyOrCutShortIsRefused(t *testing.T) {
	s := slapd.Start(t)
	refused := func(want string, edit func(*site.LDAP)) {
		config := s.Settings()
		edit(&config)
		list, err := ldap.Directory{LDAP: config}.People(t.Context(), nil)
		require.ErrorContains(t, err, want)
		assert.Nil(t, list)
	}
	refused("cut short", func(c *site.LDAP) { c.BindDN = "" })
	refused("lower page_size", func(c *site.LDAP) { c.PageSize = 11 })
	refused("is empty", func(c *site.LDAP) { c.Filter = "uid=nobody" })
	refused("No Such Object", func(c *site.LDAP) { c.Base = "ou=staff,dc=lab" })
	refused("no entry has the attribute manger", func(c *site.LDAP) { c.Attributes["supervisor"] = "manger" })
	refused("Invalid Credentials", func(c *site.LDAP) { c.BindDN = "cn=Grace Hopper,dc=lab" })
	s.Add("ou=away,"+slapd.Base, "objectClass=referral", "objectClass=extensibleObject",
		"ref="+s.URL+"/ou=elsewhere,dc=lab")
	refused("a part of the tree is at", func(*site.LDAP) {})
}

func TestAHandshakeThatStallsEndsWithTheContext(t *testing.T) {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		const startTLSAccepted = "\x30\x0c\x02\x01\x01\x78\x07\x0a\x01\x00\x04\x00\x04\x00"
		received := make([]byte, 4096)
		_, _ = conn.Read(received)
		_, _ = io.WriteString(conn, startTLSAccepted)
		_, _ = conn.Read(received) // the client's hello
		cancel()
		_ = conn.SetDeadline(time.Now().Add(20 * time.Second))
		_, err = io.Copy(io.Discard, conn)
		assert.NotErrorIs(t, err, os.ErrDeadlineExceeded, "the client must hang up")
	}()
	config := site.LDAP{URL: "ldap://" + listener.Addr().String(), CAFile: slapd.Start(t).CAFile}
	_, err = ldap.Directory{LDAP: config}.People(ctx, nil)
	require.ErrorIs(t, err, context.Canceled)
}

func TestSyncDatesWhatChanged(t *testing.T) {
	s, book := slapd.Start(t), rates.NewBook()
	sync := people.Sync{Directory: ldap.Directory{LDAP: s.Settings()}, Settings: s.Settings()}
	syncAt := func(unix int64) (string, error) {
		change, tally, err := sync.Plan(t.Context(), book, time.Unix(unix, 0))
		if err == nil {
			book, err = change.Preview(book)
		}
		return tally.String(), err
	}
	requireSync := func(unix int64, want string) {
		tally, err := syncAt(unix)
		require.NoError(t, err)
		require.Equal(t, want, tally)
	}
	requireSync(10_000, "26 new, 0 changed, 0 gone")
	requireSync(20_000, "0 new, 0 changed, 0 gone")
	assert.Len(t, book.History(), 1, "a sync that finds nothing is no change")

	s.Remove("s0")
	s.Remove("s1")
	s.AddPerson("s1", "cn=Student 1", "departmentNumber=Art")
	s.AddPerson("new", "cn=New")
	requireSync(30_000, "1 new, 1 changed, 1 gone")
	assert.Equal(t, []string{"Student 0|Ada Lovelace||0-30000|department=Law"}, rowsOf(book.People, "s0"))
	assert.Equal(t, []string{"Student 1|Ada Lovelace||0-30000|department=Law", "Student 1|||30000-0|department=Art"},
		rowsOf(book.People, "s1"))
	assert.Equal(t, []string{"Student 2|Ada Lovelace||0-0|department=Law"}, rowsOf(book.People, "s2"))
	assert.Equal(t, []string{"New|||26400-0"}, rowsOf(book.People, "new"))

	for i := 2; i < 20; i++ {
		s.Remove(fmt.Sprint("s", i))
	}
	_, err := syncAt(40_000)
	require.ErrorContains(t, err, "lacks 18 of the list's 26 logins")
	sync.Force = true
	requireSync(40_000, "0 new, 0 changed, 18 gone")
}

func TestNamesakesStayApartThroughTime(t *testing.T) {
	s, book := slapd.Start(t), rates.NewBook()
	sync := people.Sync{Directory: ldap.Directory{LDAP: s.Settings()}, Settings: s.Settings()}
	syncAt := func(unix int64) {
		change, _, err := sync.Plan(t.Context(), book, time.Unix(unix, 0))
		require.NoError(t, err)
		book, err = change.Preview(book)
		require.NoError(t, err)
	}
	s.AddPerson("wei1", "cn=Wei Wang", "mail=first@example.org")
	syncAt(10_000)
	s.AddPerson("wei2", "cn=Wei Wang", "mail=second@example.org")
	syncAt(20_000)
	s.Remove("wei1")
	syncAt(30_000)
	s.Remove("wei2")
	s.AddPerson("wei3", "cn=Wei Wang", "mail=third@example.org")
	s.Add("uid=prof,dc=lab", "objectClass=inetOrgPerson", "sn=x", "cn=Student 1", "mail=prof@example.org")
	s.AddPerson("new", "cn=New", "manager=uid=prof,dc=lab")
	syncAt(40_000)
	assert.Equal(t, []string{"Wei Wang||first@example.org|0-30000"}, rowsOf(book.People, "wei1"))
	assert.Equal(t, []string{"Wei Wang (wei2)||second@example.org|16400-40000"}, rowsOf(book.People, "wei2"))
	assert.Equal(t, []string{"Wei Wang (wei3)||third@example.org|36400-0"}, rowsOf(book.People, "wei3"))
	assert.Equal(t, []string{"New|Student 1 (prof)||36400-0"}, rowsOf(book.People, "new"))
}
