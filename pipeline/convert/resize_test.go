package convert_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

// collected keeps the jobs of a file.
type collected struct {
	t    testing.TB
	jobs []*schemas.Job
}

func (c *collected) Job(job *schemas.Job) error {
	c.jobs = append(c.jobs, job.Clone())
	return nil
}

func (c *collected) Reject(reject *schemas.Reject) error {
	c.t.Errorf("line %d: %s", reject.Line, reject.Reason)
	return nil
}

func readJobs(t testing.TB, path ...string) []*schemas.Job {
	file, err := os.Open(fixture.Testdata(t, path...))
	require.NoError(t, err)
	defer file.Close()
	out := collected{t: t}
	require.NoError(t, sources.ReadJobs(file, input.Options{Cluster: "lab", Zone: time.UTC}, &out))
	return out.jobs
}

// rowsOf returns the ledger's rows after some reports, which it reconciles only where the worker would.
func rowsOf(jobs []*schemas.Job) (rows []schemas.Run) {
	byKey := map[schemas.RunKey][]schemas.Report{}
	for _, report := range inOrder(2, jobs...) {
		byKey[report.Job.Key()] = append(byKey[report.Job.Key()], report)
	}
	converter := convert.New(rates.NewBook())
	for key, reports := range byKey {
		var entries []schemas.IndexEntry
		var candidates []schemas.Run
		for _, report := range reports {
			entries, candidates = append(entries, convert.IndexEntry(&report)),
				append(candidates, converter.Row(&report))
		}
		if convert.NeedsReconciling(entries) {
			_, row := converter.ReconciledRow(key, reports)
			candidates = append(candidates, row)
		}
		rows = append(rows, slices.MaxFunc(candidates, func(a, b schemas.Run) int {
			return a.Version.Compare(b.Version)
		}))
	}
	return rows
}

// totals are GPU-seconds, CPU-seconds and billing-seconds, and the jobs with a record that is noted as too small.
func totals(rows []schemas.Run) (seconds [3]float64, noted []uint64) {
	for _, row := range rows {
		for i, held := range []float64{orUnknown(row.GPUs), orUnknown(row.CPUs), orUnknown(row.Billing)} {
			seconds[i] += max(held, 0) * float64(row.Elapsed())
		}
		if row.Notes&schemas.NoteAllocationTooSmall != 0 {
			noted = append(noted, row.Job.JobId)
		}
	}
	return seconds, noted
}

// When jobs 63 to 65 ended, Slurm 26.05 overwrote the allocation in their first records. The earlier dump has it.
func TestAShrunkJobKeepsItsTrueAllocationInAnyOrder(t *testing.T) {
	earlier, final := readJobs(t, "slurm-26.05", "mid2.psv"), readJobs(t, "slurm-26.05", "final.psv")
	seconds, noted := totals(rowsOf(final))
	assert.Equal(t, [3]float64{726, 2506, 4_887_722}, seconds)
	assert.Equal(t, []uint64{63}, noted, "it names two nodes and counts one")

	random := rand.New(rand.NewPCG(5, 6))
	for range 40 {
		var jobs []*schemas.Job
		for i, dump := range [][]*schemas.Job{earlier, final, final} {
			scraped, whileRunning := random.IntN(2) == 0, i == 0 && random.IntN(2) == 0
			for _, job := range dump {
				jobs = append(jobs, with(job, func(j *schemas.Job) {
					if scraped {
						j.ScrapedMs = 1000 * (max(j.Submit, j.End, j.Start+j.Elapsed) + int64(i))
					}
					if whileRunning && j.State == "RESIZING" { // all that a scraper saw before the job shrank
						j.State, j.End, j.Elapsed = schemas.StateRunning, 0, 1
					}
				}))
			}
		}
		random.Shuffle(len(jobs), func(i, j int) { jobs[i], jobs[j] = jobs[j], jobs[i] })
		seconds, noted := totals(rowsOf(jobs))
		require.Equal(t, [3]float64{730, 2510, 4_971_877}, seconds)
		require.Empty(t, noted)
	}
}

func TestGroupAndQOSDoNotDependOnTheOrderOfFilesThatAgree(t *testing.T) {
	bare := with(hourLong(june+5, "n1", "cpu=1"), func(j *schemas.Job) { j.User = "ada" })
	grouped := with(bare, func(j *schemas.Job) { j.Group = "chem" })
	withQOS := with(bare, func(j *schemas.Job) { j.Qos = "long" })
	for _, jobs := range [][]*schemas.Job{{grouped, withQOS, bare}, {bare, withQOS, grouped}, {grouped, withQOS}} {
		job := rowsOf(jobs)[0].Job
		assert.Equal(t, []string{"chem", "long"}, []string{job.Group, job.Qos})
	}
	corrected := with(bare, func(j *schemas.Job) { j.User = "bob" })
	assert.Empty(t, rowsOf([]*schemas.Job{grouped, corrected})[0].Job.Group, "that was the group of another user")
}
