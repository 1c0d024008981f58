package corrections

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

// Each case has job ids of its own.
func TestWhichReportWins(t *testing.T) {
	l := newLedger(t)
	l.share("a run can be cut short but not opened again", cutShortButNotOpened)
	l.share("a file corrects a scraped run, and a later scrape the file", filesAndScrapes)
	l.share("a thinner record needs --replace", thinnerRecord)
	l.share("a scrape by a fast clock does not stick", fastClock)
}

func cutShortButNotOpened(t *testing.T, l *ledger) {
	const start = "2025-03-01T00:00:00"
	l.load(run("COMPLETED", start, start, "2025-03-11T00:00:00"))
	assert.Contains(t, l.load(run("COMPLETED", start, start, "2025-03-02T00:00:00")), "1 changed")
	assert.Equal(t, "1,24", l.gpuHours(1, 1))
	assert.Contains(t, l.load(run("RUNNING", start, start, "Unknown")), "0 changed, 1 unchanged",
		"an old dump of the open run is no contradiction")
	assert.Equal(t, "1,24", l.gpuHours(1, 1))
}

func filesAndScrapes(t *testing.T, l *ledger) {
	scrape := func(account string) {
		submit := march.Unix() + 10*60
		l.pipeline.Publish("c", &schemas.Job{
			JobId: 10, User: "ada", Account: account, Partition: "gpu", State: "COMPLETED",
			Nodes: "n1", Allocated: "cpu=1",
			Submit: submit, Start: submit, End: submit + 5, Elapsed: 5, ScrapedMs: time.Now().UnixMilli(),
		})
		l.pipeline.CatchUp()
	}
	scrape("wrong")
	l.load(dump{first: 10, count: 1}.String())
	assert.Equal(t, "lab,1", l.accounts(10, 10))
	scrape("newest")
	assert.Equal(t, "newest,1", l.accounts(10, 10))
}

func thinnerRecord(t *testing.T, l *ledger) {
	l.load(dump{first: 20, count: 3}.String())
	thin := strings.ReplaceAll(dump{account: "chem", first: 20, count: 3}.String(), "|gpu|", "||")
	said := l.load(thin)
	assert.Contains(t, said, "3 not applied: the record lacks the partition")
	assert.Contains(t, said, "job 20 has account chem, not lab; --replace")
	assert.Equal(t, "lab,3", l.accounts(20, 22))

	assert.Contains(t, l.load(thin, "--replace"), "3 changed")
	assert.Equal(t, "chem,3", l.accounts(20, 22))
	l.load(dump{account: "bio", first: 20, count: 2}.String())
	assert.Equal(t, "bio,2\nchem,1", l.accounts(20, 22), "a later file corrects a replacement too")
	assert.Equal(t, "bio,2\nchem,1", l.rebuilt().accounts(20, 22))
}

func fastClock(t *testing.T, l *ledger) {
	now := time.Now()
	start := now.Unix() - 3600
	scrape := func(at time.Time, account string) {
		publisher := l.pipeline.Streams.Publisher(t.Context(), "c")
		require.NoError(t, publisher.Job(&schemas.Job{
			JobId: 30, Account: account, State: schemas.StateRunning, Submit: start, Start: start, Elapsed: 3600,
			Allocated: oneGPU, Nodes: "n1", ScrapedMs: at.UnixMilli(),
		}))
		require.NoError(t, publisher.Scrape(&schemas.Scrape{AtMs: at.UnixMilli()}))
		l.pipeline.CatchUp()
	}
	scrape(now.AddDate(1, 0, 0), "fast")
	assert.Equal(t, "1", l.ask("SELECT round(gpu_hours) FROM jobs WHERE job_id = 30"))
	scrape(time.Now().Add(time.Second), "true")
	assert.Equal(t, "true,1", l.accounts(30, 30))
}
