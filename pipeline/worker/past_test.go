package worker_test

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/pipeline/worker"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// history makes a ledger's past: 30 days of runs, of which ten are asked about.
type history struct {
	*site
	random *rand.Rand
}

const (
	secondsInDay       = 86400
	askedFrom, askedTo = june + 15*secondsInDay, june + 25*secondsInDay
	runsInHistory      = 150
)

// report returns one of the nth run. Each draws a length anew, and with it whether the run reaches the period.
func (h history) report(n int, scrapedAt int64) *schemas.Job {
	submit := june + int64(n)*30*secondsInDay/runsInHistory
	job := &schemas.Job{
		Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: uint64(n + 1), Submit: submit, Start: submit + 7,
		User: "ada", Account: fmt.Sprint("lab", h.random.IntN(3)), Partition: "gpu", State: "COMPLETED",
		Allocated: "billing=100,cpu=4,gres/gpu:v100=1,gres/gpu=1,node=1", Elapsed: 100 + h.random.Int64N(3000),
		ScrapedMs: 1000 * scrapedAt, Wckey: []string{"", "proj"}[h.random.IntN(2)],
	}
	if h.random.IntN(12) == 0 {
		job.Elapsed += h.random.Int64N(20 * secondsInDay)
	}
	if job.End = job.Start + job.Elapsed; scrapedAt != 0 && job.End > scrapedAt {
		job.End, job.State, job.Elapsed = 0, schemas.StateRunning, scrapedAt-job.Start
	}
	return job
}

// load imports a share of the runs, in order, in many messages.
func (h history) load(cluster string, share float64) uint64 {
	draft := settings.NewDraft(schemas.KindImport, "dump")
	var jobs []*schemas.Job
	for n := range runsInHistory {
		if h.random.Float64() < share {
			jobs = append(jobs, h.report(n, 0))
		}
	}
	for some := range slices.Chunk(jobs, 4) {
		require.NoError(h, draft.PublishRuns(h.Context(), h.Streams, cluster, some, false))
	}
	return draft.Number
}

// scrape sees each day's runs while some are open, and most of those again when they have ended.
func (h history) scrape(firstDay, lastDay int) {
	const perDay = runsInHistory / 30
	for day := firstDay; day <= lastDay; day++ {
		publisher, at := h.Streams.Publisher(h.Context(), "live"), june+int64(day+1)*secondsInDay
		for n := max(day-2, 0) * perDay; n < (day+1)*perDay; n++ {
			job := h.report(n, at)
			if n >= day*perDay && n%2 == 0 {
				job.End, job.State = 0, schemas.StateRunning
			}
			require.NoError(h, publisher.Job(job))
		}
		require.NoError(h, publisher.Scrape(&schemas.Scrape{AtMs: 1000 * at, CoveredFrom: june}))
		require.NoError(h, publisher.Scrape(&schemas.Scrape{AtMs: 1000*at + 1, Error: "down"}))
	}
}

func (h history) measure(utilization float64) {
	publisher := h.Streams.Publisher(h.Context(), "files")
	for n := range runsInHistory {
		require.NoError(h, publisher.Measurement(&schemas.Measurement{
			Submit: h.report(n, 0).Submit, KeyId: uint64(n + 1), KeyTask: schemas.NoTask,
			FetchedMs: time.Now().UnixMilli(), GpuUtilization: &schemas.Statistic{Mean: utilization},
		}))
	}
	require.NoError(h, publisher.Flush())
}

func (h history) past() worker.Past {
	book, err := settings.Follow(h.Streams).Current(h.Context())
	require.NoError(h, err)
	return worker.Past{Streams: h.Streams, Index: h.Ledger, Book: book}
}

func (h history) undo(number uint64) uint64 {
	change, err := settings.Undo(h.past().Book, number)
	require.NoError(h, err)
	number, err = change.Publish(h.Context(), h.Streams)
	require.NoError(h, err)
	return number
}

// answers are every run of the period, and the coverage.
func (h history) answers(reader *report.Reader) string {
	var text strings.Builder
	period := url.Values{
		"from": {time.Unix(askedFrom, 0).Format(time.RFC3339)}, "to": {time.Unix(askedTo, 0).Format(time.RFC3339)},
		"with": {"wckey,gpu_utilization,billed_gpus"},
	}
	for _, asked := range []*report.Report{report.Jobs, report.Coverage} {
		question, err := reader.Prepare(h.Context(), asked, period, report.Viewer{Everything: true})
		require.NoError(h, err)
		rows, err := reader.Answer(h.Context(), question)
		require.NoError(h, err)
		require.NoError(h, rows.WriteCSV(&text))
		period = nil
	}
	return text.String()
}

func TestThePastEqualsALedgerThatWasStoppedThen(t *testing.T) {
	h, ctx := history{newSite(t), rand.New(rand.NewPCG(17, 0))}, t.Context()
	var points []worker.Point
	var stopped []string
	var correction, undo uint64
	for _, step := range []func(){
		func() { h.weigh("files", june, 100); h.load("files", 1); h.scrape(0, 16) },
		func() { correction = h.load("files", 0.3); h.measure(0.25); h.load("other", 0.1) },
		func() { undo = h.undo(correction); h.scrape(17, 29); h.weigh("files", june, 50); h.measure(0.5) },
		func() { h.undo(undo); h.load("live", 0.5); h.undo(undo - 1); h.load("files", 0.2) },
	} {
		step()
		h.CatchUp()
		point, err := h.past().AtTime(ctx, time.Now())
		require.NoError(t, err)
		points, stopped = append(points, point), append(stopped, h.answers(report.New(h.Ledger.Conn())))
	}
	require.Len(t, slices.Compact(slices.Clone(stopped)), len(stopped), "a step changed nothing")

	databases := h.ask("SELECT count() FROM system.databases WHERE name LIKE '%as_of%'")
	for i, point := range points {
		scratch, err := h.Ledger.NewScratch(ctx)
		require.NoError(t, err)
		require.NoError(t, h.past().Fill(ctx, scratch, point, askedFrom, askedTo))
		assert.Equal(t, stopped[i], h.answers(report.New(scratch.Conn())), "after step %d", i)
		var runs uint64
		require.NoError(t, scratch.Conn().QueryRow(ctx, "SELECT count() FROM runs WHERE cluster = 'files'").Scan(&runs))
		if i == 0 {
			assert.Less(t, runs, uint64(runsInHistory*3/4), "messages that cannot bear on the period were replayed")
		}
		require.NoError(t, scratch.Drop(ctx))
	}
	assert.Equal(t, databases, h.ask("SELECT count() FROM system.databases WHERE name LIKE '%as_of%'"))

	after, err := h.past().AfterChange(ctx, correction)
	require.NoError(t, err)
	for message, err := range h.Streams.Scan(ctx, stream.Span{after.Jobs, after.Jobs + 1}.In(stream.JobsStream)) {
		require.NoError(t, err)
		assert.Equal(t, message.Sequence == after.Jobs, message.Change == correction, "the point ends the import")
	}
	assert.Equal(t, correction, after.Rates)
}
