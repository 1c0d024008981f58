package convert_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// inOrder makes reports of jobs, each in a message of its own.
func inOrder(format int, jobs ...*schemas.Job) (reports []schemas.Report) {
	for i, job := range jobs {
		envelope := schemas.Envelope{Cluster: "c", Sequence: uint64(i + 1), FormatVersion: format}
		reports = append(reports, schemas.Report{Job: job, Envelope: envelope})
	}
	return reports
}

func standing(reports []schemas.Report) *schemas.Job {
	report, _ := convert.Reconcile(reports[0].Job.Key(), reports)
	return report.Job
}

func with(job *schemas.Job, change func(*schemas.Job)) *schemas.Job {
	job = job.Clone()
	change(job)
	return job
}

func TestWhichReportWins(t *testing.T) {
	waiting, ended := timed{state: "PENDING", submit: 5}.job(), timed{"COMPLETED", 5, 10, 70, 60, 0, 0, 0}.job()
	open := []*schemas.Job{
		with(waiting, func(j *schemas.Job) { j.FirstTask = new(uint32(0)) }),
		with(waiting, func(j *schemas.Job) { j.FirstTask = new(uint32(4)) }),
		waiting,
		timed{state: "PENDING", submit: 5, scrape: 900}.job(),
		timed{state: "CANCELLED", submit: 5, end: 800}.job(),
		timed{"RUNNING", 5, 10, 0, 20, 0, 0, 0}.job(),
		timed{"RUNNING", 5, 10, 0, 30, 0, 0, 0}.job(),
		timed{"COMPLETED", 5, 10, 0, 500, 0, 0, 510}.job(),
	}
	modelled := with(ended, func(j *schemas.Job) { j.Format, j.GpuModel = schemas.Format_FORMAT_SARC, "T4" })
	scraped := timed{"FAILED", 5, 10, 60, 50, 0, 0, 100}.job()
	for format, ascending := range map[int][]*schemas.Job{
		1: slices.Concat(open, []*schemas.Job{
			ended, with(ended, func(j *schemas.Job) { j.Format = schemas.Format_FORMAT_SLURM_TEXT }), modelled, scraped,
		}),
		2: slices.Concat(open, []*schemas.Job{
			scraped, modelled, with(ended, func(j *schemas.Job) { j.User, j.Account = "ada", "lab" }),
		}),
	} {
		for i := 1; i < len(ascending); i++ {
			// The loser comes later, and has the higher hash and the later rates, none of which may help it.
			reports := inOrder(format, ascending[i], ascending[i-1])
			reports[1].Hash = math.MaxUint64
			winner := convert.New(rates.NewBook()).Row(&reports[0]).Version
			loser := convert.New(newSite(t).settings("timezone: UTC").book).Row(&reports[1]).Version
			assert.Equal(t, 1, winner.Compare(loser), "format %d: %v over %v", format, ascending[i], ascending[i-1])
			assert.Equal(t, ascending[i].String(), standing(reports).String())
		}
	}
}

// The worker reads a run's reports only if NeedsReconciling says so. Otherwise the greatest version must be right.
func TestVersionsAgreeWithReconcile(t *testing.T) {
	random, converter, reconciled := rand.New(rand.NewPCG(1, 2)), convert.New(rates.NewBook()), 0
	const trials = 20_000
	for range trials {
		rarely := func() bool { return random.IntN(8) == 0 }
		var reports []schemas.Report
		var entries []schemas.IndexEntry
		usualFormat := 1 + random.IntN(2)
		for i := range 2 + random.IntN(3) {
			job := timed{"COMPLETED", 5, 10, 70 + random.Int64N(3), 60, 0, 0, 0}.job()
			job.Name, job.Nodes, job.Account = fmt.Sprint(i), "n1", []string{"", "a", "b"}[random.IntN(3)]
			if random.IntN(3) == 0 {
				job.State, job.End, job.Elapsed = schemas.StateRunning, 0, 1+random.Int64N(2)
			} else if rarely() {
				job.Start, job.End, job.Elapsed = june+3600*int64(i+1), june+3600*int64(i+2), 3600
			}
			if rarely() {
				job.Nodes = ""
			}
			if job.Group, job.Qos = "g", "q"; random.IntN(16) == 0 {
				job.Group = ""
			}
			report := schemas.Report{Job: job, Hash: random.Uint64(), Envelope: schemas.Envelope{
				Cluster: "c", Sequence: uint64(i + 1), FormatVersion: usualFormat,
			}}
			if rarely() {
				report.FormatVersion, report.Replaces = 2, random.IntN(2) == 0
			}
			reports, entries = append(reports, report), append(entries, convert.IndexEntry(&report))
		}
		greatest := slices.MaxFunc(reports, func(a, b schemas.Report) int {
			return converter.Row(&a).Version.Compare(converter.Row(&b).Version)
		})
		_, row := converter.ReconciledRow(reports[0].Job.Key(), reports)
		require.Equal(t, 1, row.Version.Compare(converter.Row(&greatest).Version))
		if convert.NeedsReconciling(entries) {
			reconciled++
			continue
		}
		require.Equal(t, greatest.Job.String(), row.Job.String(), "%v", reports)
	}
	assert.InDelta(t, trials/2, reconciled, trials/4, "both paths must be well tried")
}

const day = 24 * 3600

// piece is a run's record for some days of June, as `sacct --truncate` gives it.
func piece(from, to int64) *schemas.Job {
	const start, end = june + 4000, june + 20*day + 500
	job := hourLong(june+100, "n1", "cpu=1")
	job.Start, job.End = max(june+from*day, start), min(june+to*day, end)
	if job.Elapsed = job.End - job.Start; from <= 8 && 8 < to {
		job.Suspended, job.Elapsed = 60, job.Elapsed-60
	}
	convert.MarkEdges(job, time.UTC)
	return job
}

func TestPiecesAddUpInAnyOrder(t *testing.T) {
	whole := piece(0, 30)
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		cuts := []int64{0, 30}
		for range 1 + random.IntN(3) {
			cuts = append(cuts, 1+random.Int64N(20))
		}
		slices.Sort(cuts)
		cuts = slices.Compact(cuts)
		var jobs []*schemas.Job
		for i := 1; i < len(cuts); i++ {
			jobs = append(jobs, piece(cuts[i-1], cuts[i]))
		}
		jobs = append(jobs, jobs[random.IntN(len(jobs))])
		random.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
		require.Equal(t, whole.String(), standing(inOrder(2, jobs...)).String(), "%v", jobs)
	}
}

func TestAWindowInWhichARunOnlyWaitedTakesNothingAway(t *testing.T) {
	cutAt := func(job *schemas.Job, end int64) *schemas.Job {
		return with(job, func(j *schemas.Job) { j.End, j.EndEdge, j.Elapsed = end, schemas.Edge_EDGE_DAY, 0 })
	}
	ran := with(hourLong(june+100, "n1", "cpu=1"), func(j *schemas.Job) { j.Start, j.End = j.Start+3*day, j.End+3*day })
	cancelled := with(ran, func(j *schemas.Job) { j.Start, j.Elapsed, j.Allocated, j.State = 0, 0, "", "CANCELLED" })
	for _, whole := range []*schemas.Job{ran, cancelled} {
		first, second := cutAt(whole, june+day), cutAt(whole, june+2*day)
		for _, jobs := range [][]*schemas.Job{{first, second, whole}, {whole, second, first}, {second, whole, first}} {
			assert.Equal(t, whole.String(), standing(inOrder(2, jobs...)).String())
		}
	}
}

func TestPiecesAndCorrectionsAreToldApart(t *testing.T) {
	whole := piece(0, 30)
	later := with(whole, func(j *schemas.Job) { j.Start, j.Elapsed = june+2*3600, j.End-june-2*3600-j.Suspended })
	assert.Equal(t, whole.Elapsed, standing(inOrder(2, whole, piece(9, 30))).Elapsed, "a piece takes nothing away")
	assert.Equal(t, later.Elapsed, standing(inOrder(2, whole, later)).Elapsed, "a start is corrected to a whole hour")
	assert.Equal(t, piece(0, 2).Elapsed, standing(inOrder(2, whole, piece(0, 2))).Elapsed, "an end is corrected")
	forced := inOrder(2, whole, piece(9, 30))
	forced[1].Replaces = true
	assert.Equal(t, piece(9, 30).Elapsed, standing(forced).Elapsed)
}

func TestLaterRecordsLoseNothingThatTheyDoNotContradict(t *testing.T) {
	held := with(hourLong(june+5, "n[1-2]", "cpu=8,node=2"), func(j *schemas.Job) { j.State = "RESIZING" })
	running := with(held, func(j *schemas.Job) { j.State, j.End = schemas.StateRunning, 0 })
	overwritten := with(held, func(j *schemas.Job) { j.Allocated = "cpu=4,node=1" })
	nowhere := with(held, func(j *schemas.Job) { j.Nodes = "" })
	for _, jobs := range [][]*schemas.Job{
		{held, overwritten}, {overwritten, held}, {running, overwritten}, {held, nowhere},
	} {
		assert.Equal(t, held.String(), standing(inOrder(2, jobs...)).String())
	}
}

func TestAReportOfFormat1StillOutranksAThinnerOne(t *testing.T) {
	old := with(hourLong(june+5, "n1", "cpu=1"), func(j *schemas.Job) { j.User, j.Account = "ada", "lab" })
	for account, user := range map[string]string{"chem": "ada", "lab": ""} {
		reports := inOrder(2, old, with(old, func(j *schemas.Job) { j.User, j.Account = user, "chem" }))
		reports[0].FormatVersion = 1
		assert.Equal(t, account, standing(reports).Account)
	}
}

func TestAClockThatWasPutBackEndsItsOwnStamps(t *testing.T) {
	seen := func(account string, at int64) *schemas.Job {
		return with(timed{"RUNNING", 5, 10, 0, 30, 0, 0, at}.job(), func(j *schemas.Job) { j.Account = account })
	}
	reports := inOrder(2, seen("fast", 365*day), seen("again", 100), seen("next", 160))
	assert.Equal(t, "fast", standing(reports).Account)
	reports[1].Replaces = true
	assert.Equal(t, "next", standing(reports).Account)
}
