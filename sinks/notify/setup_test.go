package notify_test

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const hour, day = 3600, 86400

// now is the middle of a month.
var now = time.Date(2025, time.March, 15, 12, 0, 0, 0, time.UTC)

// forgery is a job's name that tries to add a header, end the mail and call a whole chat.
const forgery = "x\r\nBcc: eve@example.org\r\n.\r\n<!channel>```"

// stores are a ledger and streams that all tests share.
type stores struct {
	*testbed.Pipeline
	// reader keeps the facts that it has read, since no test changes the ledger.
	reader *report.Reader
}

// ownJournal keeps one test's records in the streams apart from those of the others.
type ownJournal struct {
	store notify.Store
	test  string
}

func (j ownJournal) key(recipient string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(j.test+recipient)))
}

func (j ownJournal) SentNotices(ctx context.Context, recipient string) ([]byte, uint64, error) {
	return j.store.SentNotices(ctx, j.key(recipient))
}

func (j ownJournal) SaveSentNotices(ctx context.Context, to string, record []byte, revision uint64) (bool, error) {
	return j.store.SaveSentNotices(ctx, j.key(to), record, revision)
}

// newStores has runs that each held a GPU for 100 hours. Bob used his, Dee's was not measured, and the others left
// theirs idle. Ada and Bob also ran in February, Eve's login had another owner before her, and ghost is nobody's.
// The awards spell the runs' account in another letter case.
func newStores(t *testing.T) *stores {
	p := testbed.NewPipeline(t)
	siteFile, err := site.ReadSite(strings.NewReader("{currency: CAD, prices: [{per: gpu_hour, amount: 0.5}]}"))
	require.NoError(t, err)
	prices, _, err := settings.Apply(rates.NewBook(), siteFile, "site.yaml")
	require.NoError(t, err)
	_, err = prices.Publish(t.Context(), p.Streams)
	require.NoError(t, err)
	id := uint64(0)
	job := func(user, name string, daysAgo int64, use *float32) *schemas.Job {
		start := now.Unix() - daysAgo*day
		id++
		j := &schemas.Job{
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: id, Name: name, User: user, Account: "LAB",
			State: "COMPLETED", Submit: start, Eligible: start, Start: start, End: start + 100*hour,
			Elapsed:   100 * hour,
			Allocated: "cpu=20,gres/gpu=1,mem=204800,node=1",
		}
		if use != nil {
			j.CpuSeconds = new(float64(*use) * 20 * 100 * hour)
			j.Consumption = &schemas.Consumption{
				MemoryBytes: uint64(*use * (200 << 30)), Jobstats: &schemas.Jobstats{Gpu: use},
			}
		}
		return j
	}
	idle, busy := new(float32(0.125)), new(float32(0.75))
	p.Publish("c", job("ada", forgery, 5, idle), job("bob", "bobs", 5, busy), job("cy", "cys", 5, idle),
		job("dee", "dees", 5, nil), job("ghost", "ghosts", 5, idle), job("ada", "february", 30, busy),
		job("eve", "before the handover", 12, idle), job("eve", "after the handover", 5, idle),
		job("bob", "unmeasured job", 25, nil), job("dee", "the first", 40, nil))
	handover := now.Unix() - 6*day
	_, err = p.Streams.PublishSite(t.Context(), &schemas.SiteEvent{
		People: &schemas.People{Memberships: []*schemas.Membership{
			{Login: "ada", Person: "Ada", Supervisor: "Prof"}, {Login: "bob", Person: "Bob", Supervisor: "Other"},
			{Login: "cy", Person: "Cy"}, {Login: "dee", Person: "Dee"},
			{Login: "eve", Person: "Old", To: handover}, {Login: "eve", Person: "Eve", From: handover},
		}},
		Awards: &schemas.Awards{Awards: []*schemas.Award{
			{Name: "lab", Start: now.Unix() - 30*day, End: now.Unix() + 300*day, Resource: "gpu", Years: 0.11},
			{Name: "lab", Start: now.Unix() - 30*day, End: now.Unix() + 300*day, Resource: "cpu", Years: 1000},
			{Name: "lab", Cluster: "c", Start: now.Unix() - 300*day, End: now.Unix() + 300*day,
				Resource: "gpu", Years: 0.2},
			{Name: "grant", Accounts: []string{"lab"}, Start: now.Unix() - 40*day, End: now.Unix() + 300*day,
				Resource: "cost", Years: 700},
		}},
	})
	require.NoError(t, err)
	p.CatchUp()
	return &stores{p, report.New(p.Ledger.Conn()).ForOnePage()}
}

// notifier shares its journal with the test's other notifiers. section is that of the notices in a site file.
func (s *stores) notifier(t *testing.T, config notify.Config, section string) *notify.Notifier {
	siteFile, err := site.ReadSite(strings.NewReader("notices: " + section))
	require.NoError(t, err)
	siteFile.Notices.URL = "https://sluice.example.org"
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	channels, err := config.Open("hpc@example.org")
	require.NoError(t, err)
	reader := s.reader
	position := func(context.Context) (invoice.Position, error) { return invoice.Position{}, nil }
	emails := map[string]string{}
	for _, person := range []string{"Ada", "Bob", "Dee", "Eve", "Prof"} {
		emails[person] = strings.ToLower(person) + "@example.org"
	}
	return &notify.Notifier{
		Settings: siteFile.Notices, Channels: channels, Store: ownJournal{s.Streams, t.Name()}, Reader: reader,
		Emails: emails, Now: now, Currency: "CAD",
		Statements: func(ctx context.Context, request invoice.Request) (*invoice.Batch, error) {
			request.Currency = "CAD"
			return invoice.Compute(ctx, invoice.Ledger{Reader: reader, Stored: position, Published: position}, request)
		},
		Check: func(_ context.Context, skip ...string) ([]audit.Finding, error) {
			return slices.DeleteFunc([]audit.Finding{
				{Check: "scrape", Cluster: "c", Fault: true, Cause: "it said " + forgery, Remedy: "a;\nor b"},
				{Check: "gap", Cluster: "c", Fault: true, Cause: "Monday"},
				{Check: "gap", Cluster: "c", Fault: true, Cause: "Tuesday"},
				{Check: "rejects", Cause: "no fault"},
			}, func(f audit.Finding) bool { return slices.Contains(skip, f.Check) }), nil
		},
	}
}
