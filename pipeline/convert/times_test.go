package convert_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// timed is a job whose times are seconds after june; 0 stays "none".
type timed struct {
	state                                                 string
	submit, start, end, elapsed, suspended, limit, scrape int64
}

func after(seconds int64) int64 {
	if seconds == 0 || seconds == schemas.LatestTime {
		return seconds
	}
	return june + seconds
}

func (c timed) job() *schemas.Job {
	job := &schemas.Job{
		Format: schemas.Format_FORMAT_SLURM_JSON, JobId: 1, State: c.state, Submit: after(c.submit),
		Start: after(c.start), End: after(c.end),
		Elapsed: c.elapsed, Suspended: c.suspended, TimeLimit: c.limit, ScrapedMs: after(c.scrape) * 1000,
	}
	if c.elapsed > 0 {
		job.Allocated = "cpu=1"
	}
	return job
}

func TestPlacesRunsInTime(t *testing.T) {
	const capped = 10 + 60 + convert.Grace
	for name, c := range map[string]struct {
		timed
		start, elapsed, reach int64
	}{
		"the eligible time as start": {timed{"COMPLETED", 1000, 1000, 9000, 600, 0, 0, 0}, 8400, 600, 9000},
		"after a resize":             {timed{"COMPLETED", 15, 10, 26, 16, 0, 0, 0}, 15, 11, 26},
		"suspended":                  {timed{"COMPLETED", 10, 10, 30, 11, 9, 0, 0}, 10, 11, 30},
		"cancelled while pending":    {timed{"CANCELLED", 10, 22, 22, 0, 0, 0, 0}, 0, 0, 22},
		"pending in old JSON":        {timed{"PENDING", 10, 10, 0, 0, 0, 0, 0}, 0, 0, 10},
		"pending at a scrape":        {timed{"PENDING", 10, 0, 0, 0, 0, 0, 50}, 0, 0, schemas.LatestTime},
		"running in a file":          {timed{"RUNNING", 5, 10, 0, 30, 0, 60, 0}, 10, 30, 40},
		"running at a scrape":        {timed{"RUNNING", 5, 10, 0, 30, 0, 60, 40}, 10, 30, capped},
		"completed with no end":      {timed{"COMPLETED", 5, 10, 0, 30, 0, 60, 40}, 10, 30, 40},
		"open far past its limit":    {timed{"RUNNING", 5, 10, 0, 9e6, 0, 60, 0}, 10, capped - 10, capped},
	} {
		run := newSite(t).convert(c.job())
		assert.Equal(t, []int64{after(c.start), c.elapsed, after(c.reach)},
			[]int64{run.Start, run.Elapsed(), run.Reach}, name)
		assert.Equal(t, name == "open far past its limit", run.Notes&schemas.NoteOpenPastLimit != 0, name)
	}
}

func TestARunWithNoLimitOfItsOwnIsCappedByItsPartitionOrNoted(t *testing.T) {
	const week = 7 * day
	limited := newSite(t).snapshot(march, "PartitionName=p MaxTime=7-0")
	longQOS := &schemas.QosList{Qos: []*schemas.Qos{{
		Name: "long", Limits: &schemas.Limits{MaxWall: new(int64(4 * week))},
	}}}
	limited.apply(&schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: march, Qos: longQOS}}})
	for name, c := range map[string]struct {
		site          *testSite
		qos           string
		open, counted int64
		notes         schemas.Notes
	}{
		"no limit is known":      {newSite(t), "", 400 * day, 400 * day, schemas.NoteRunaway},
		"merely long":            {newSite(t), "", 60 * day, 60 * day, 0},
		"past the partition's":   {limited, "", 400 * day, week + convert.Grace, schemas.NoteOpenPastLimit},
		"within the partition's": {limited, "", week, week, 0},
		"within that of its QOS": {limited, "long", 3 * week, 3 * week, 0},
	} {
		job := timed{"RUNNING", 5, 10, 0, c.open, 0, 0, 0}.job()
		job.Partition, job.Qos = "p", c.qos
		run := c.site.convert(job)
		assert.Equal(t, c.counted, run.Elapsed(), name)
		assert.Equal(t, c.notes, run.Notes, name)
	}
}
