package clickhouse_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestAStoredRunComesBackAsItsReport(t *testing.T) {
	const at = 1717200005
	full := &schemas.Job{
		Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: 1, Submit: at, Eligible: at + 1, Start: at + 1, End: at + 90,
		Elapsed: 50, Suspended: 4, TimeLimit: 600, State: "FAILED", User: "ada", Group: "g", Account: "lab",
		Partition: "p", Qos: "q", Allocated: "cpu=1", Requested: "cpu=2", Nodes: "n1", Name: "it's \\ a name",
		ExitCode: new(int32(3)), Signal: 9, Reason: "Priority", Backfilled: true, Priority: 7, Comment: "c",
		WorkDir: "/w", Command: "x", CpuSeconds: new(1.5), GpuModel: "T4", GpusUnlisted: true, RepeatedSeconds: 3600,
		StartEdge: schemas.Edge_EDGE_DAY, EndEdge: schemas.Edge_EDGE_MONTH, Attempt: 2, ResubmitOf: 9,
		ResourceIds: "1-4", Wckey: "w", Reservation: "r", Consumption: &schemas.Consumption{
			MemoryBytes: 1, GpuMemoryBytes: 2, EnergyJoules: 3, GpuPeaks: new(float32(0)),
			Jobstats: &schemas.Jobstats{Cpu: new(float32(0.1)), Gpu: new(float32(0.2)), Memory: new(float32(0.3))},
		},
	}
	jobs := []*schemas.Job{
		full,
		{JobId: 12, HetId: 10, HetOffset: 2, Submit: at, State: "CANCELLED", End: at + 3, TextAmbiguous: true},
		{
			ArrayId: 20, Task: new(uint32(9)), FirstTask: new(uint32(4)), TaskCount: 6, Submit: at,
			State: schemas.StatePending, ScrapedMs: at*1000 + 123,
		},
		{JobId: 30, Submit: at, Start: at, Elapsed: 5, State: schemas.StateRunning, ScrapedMs: at * 1000,
			Vanished: true},
	}
	p := testbed.NewPipeline(t)
	p.Publish("c", jobs...)
	p.CatchUp()
	// So many ids travel as a table beside the statement.
	many := make([]uint64, 5000)
	for i := range many {
		many[i] = uint64(i + 2)
	}
	for want, ids := range map[int][]uint64{4: nil, 2: {1, 20}, 3: many} {
		var found int
		filter := schemas.RunFilter{Cluster: "c", From: at, To: at + 1, IDs: ids}
		require.NoError(t, p.Ledger.EachStored(t.Context(), filter, func(stored schemas.Report) error {
			i := slices.IndexFunc(jobs, func(job *schemas.Job) bool { return job.Key() == stored.Job.Key() })
			require.GreaterOrEqual(t, i, 0)
			assert.Equal(t, jobs[i].Traits(), stored.Job.Traits())
			stored.Job.StatedTraits = 0
			assert.Equal(t, jobs[i].String(), stored.Job.String())
			found++
			return nil
		}))
		assert.Equal(t, want, found)
	}
}
