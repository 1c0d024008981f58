package ldap_test

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/people"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/ldap"
)

func TestMain(m *testing.M) { testbed.Main(m) }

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
	s := startServer(t)
	s.addPerson("wei1", "cn=Wei Wang", "manager=cn=grace hopper,dc=lab", "manager=uid=gone,"+base)
	s.addPerson("wei2", "cn=Wei Wang")
	s.addPerson("ada-admin", "cn=Ada Lovelace", "mail=Ada@example.org")
	withTLS := s.settings()
	withTLS.CAFile = filepath.Join(s.dir, "cert.pem")
	for _, config := range []site.LDAP{s.settings(), withTLS} {
		require.NoError(t, config.Validate())
		list, err := ldap.Directory{LDAP: config}.People(t.Context())
		require.NoError(t, err)
		assert.Len(t, list.Memberships, students+5)
		assert.Equal(t, []string{"Ada Lovelace||ada@example.org|0-0|department=Physics"}, rowsOf(list, "ada"))
		assert.Equal(t, []string{"Student 24|Ada Lovelace||0-0|department=Law"}, rowsOf(list, "s24"))
		assert.Equal(t, []string{"Wei Wang (wei1)|Grace Hopper||0-0", "Wei Wang (wei1)|gone||0-0"},
			rowsOf(list, "wei1"))
	}
}

func TestAnAnswerThatIsEmptyOrCutShortIsRefused(t *testing.T) {
	s := startServer(t)
	refused := func(want string, edit func(*site.LDAP)) {
		config := s.settings()
		edit(&config)
		list, err := ldap.Directory{LDAP: config}.People(t.Context())
		require.ErrorContains(t, err, want)
		assert.Nil(t, list)
	}
	refused("cut short", func(c *site.LDAP) { c.BindDN = "" })
	refused("lower page_size", func(c *site.LDAP) { c.PageSize = 11 })
	refused("is empty", func(c *site.LDAP) { c.Filter = "uid=nobody" })
	refused("No Such Object", func(c *site.LDAP) { c.Base = "ou=staff,dc=lab" })
	refused("no entry has the attribute manger", func(c *site.LDAP) { c.Attributes["supervisor"] = "manger" })
	refused("Invalid Credentials", func(c *site.LDAP) { c.PasswordFile = s.write("wrong", "guess") })
	s.add("ou=away,"+base, "objectClass=referral", "objectClass=extensibleObject", "ref="+s.url+"/ou=elsewhere,dc=lab")
	refused("a part of the tree is at", func(*site.LDAP) {})
}

func TestSyncDatesWhatChanged(t *testing.T) {
	s, book := startServer(t), rates.NewBook()
	sync := people.Sync{Directory: ldap.Directory{LDAP: s.settings()}, Settings: s.settings()}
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

	s.remove("s0")
	s.remove("s1")
	s.addPerson("s1", "cn=Student 1", "departmentNumber=Art")
	s.addPerson("new", "cn=New")
	requireSync(30_000, "1 new, 1 changed, 1 gone")
	assert.Equal(t, []string{"Student 0|Ada Lovelace||0-30000|department=Law"}, rowsOf(book.People, "s0"))
	assert.Equal(t, []string{"Student 1|Ada Lovelace||0-30000|department=Law", "Student 1|||30000-0|department=Art"},
		rowsOf(book.People, "s1"))
	assert.Equal(t, []string{"Student 2|Ada Lovelace||0-0|department=Law"}, rowsOf(book.People, "s2"))
	assert.Equal(t, []string{"New|||26400-0"}, rowsOf(book.People, "new"))

	for i := 2; i < 20; i++ {
		s.remove(fmt.Sprint("s", i))
	}
	_, err := syncAt(40_000)
	require.ErrorContains(t, err, "lacks 18 of the list's 26 logins")
	sync.Force = true
	requireSync(40_000, "0 new, 0 changed, 18 gone")
}

func TestSyncGoesOnByItself(t *testing.T) {
	s, streams := startServer(t), testbed.Streams(t, testbed.NATS(t))
	_, err := streams.Ensure(t.Context())
	require.NoError(t, err)
	config := s.settings()
	config.Interval = 50 * time.Millisecond
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		sync := people.Sync{Directory: ldap.Directory{LDAP: config}, Settings: config}
		sync.Run(ctx, streams, slog.New(slog.NewTextHandler(t.Output(), nil)))
	}()
	defer func() { stop(); <-done }()

	follower := settings.Follow(streams)
	awaitLogin := func(login string) {
		require.Eventually(t, func() bool {
			book, err := follower.Current(ctx)
			return err == nil && slices.ContainsFunc(book.People.GetMemberships(), func(m *schemas.Membership) bool {
				return m.Login == login
			})
		}, time.Minute, 20*time.Millisecond)
	}
	awaitLogin("ada")
	s.addPerson("new", "cn=New")
	awaitLogin("new")
}
