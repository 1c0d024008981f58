package books

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/slapd"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestPeopleFollowTheDirectory(t *testing.T) {
	t.Parallel()
	natsURL, directory := testbed.NATS(t), slapd.Start(t)
	c := clerk{testbed.NewRemoteCLI(t, natsURL, testbed.EmptyDatabase(t)), t}
	c.refused("people sync", "there is no directory to read")
	configure := func(edit func(*site.LDAP)) {
		siteFile := site.Site{LDAP: directory.Settings()}
		edit(&siteFile.LDAP)
		text, err := site.EncodeYAML(siteFile)
		require.NoError(t, err)
		c.Env = append(c.Env, "SLUICE_CONFIG="+c.file(text))
	}
	configure(func(*site.LDAP) {})
	c.load("1 chem 03-01T00:00 03-01T10:00 t4")
	assert.Contains(t, c.Must("people", "sync", "--dry-run", "-o", "csv"), ",Ada Lovelace,1,")
	assert.Contains(t, c.Run("people", "sync").Stderr, "Logins: 26 new, 0 changed, 0 gone.")
	configure(func(l *site.LDAP) { l.BindDN, l.PasswordFile = "", "" })
	c.refused("people sync", "cut short")
	c.expect("usage --month 2025-03 --by person,department --fields gpu_hours",
		"2025-03-01T00:00:00Z,Ada Lovelace,Physics,10,0")

	// With nothing on its PATH, `run` finds no scheduler to scrape.
	configure(func(l *site.LDAP) { l.Interval = time.Second })
	c.Env = append(c.Env, "PATH="+t.TempDir(), "SLUICE_HTTP_ADDR=127.0.0.1:0")
	run := testbed.StartService(t, c.Command("run"))
	follower := settings.Follow(testbed.Streams(t, natsURL))
	awaitSyncs := func(count int) {
		require.EventuallyWithT(t, func(collect *assert.CollectT) {
			book, err := follower.Current(t.Context())
			require.NoError(collect, err)
			syncs := 0
			for _, change := range book.History() {
				if change.Kind == schemas.KindPeopleSync {
					syncs++
				}
			}
			assert.Equal(collect, count, syncs)
		}, 2*time.Minute, 50*time.Millisecond)
	}
	// The first may be the sync at the start. The second can only be one on the schedule.
	directory.AddPerson("new", "cn=New")
	awaitSyncs(2)
	directory.Remove("s1")
	awaitSyncs(3)
	run.Await(`logins="1 new, 0 changed, 0 gone"`)
	assert.NotContains(t, run.Stop(), "level=ERROR")
}
