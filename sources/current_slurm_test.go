package sources_test

import (
	"maps"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

// usage is the runs of a dump, and the seconds of GPUs, CPUs and billing that they add up to.
type usage struct{ runs, gpu, cpu, billing uint64 }

func usageOf(jobs []*schemas.Job) usage {
	sum := usage{runs: uint64(len(jobs))}
	for _, job := range jobs {
		held, seconds := maps.Collect(schemas.EachTRES(job.Allocated)), uint64(job.Elapsed)
		sum.gpu, sum.cpu = sum.gpu+held[schemas.TRESGPU]*seconds, sum.cpu+held[schemas.TRESCPU]*seconds
		sum.billing += held[schemas.TRESBilling] * seconds
	}
	return sum
}

func TestCurrentSlurmReadsAlikeInEveryForm(t *testing.T) {
	for release, want := range map[string]usage{
		"slurm-26.05": {112, 726, 2506, 4_887_722}, "slurm-24.11": {97, 700, 2359, 4_925_381},
	} {
		text := map[schemas.RunKey]*schemas.Job{}
		for _, job := range readClean(t, sample(t, release+"/final.psv")).Jobs {
			text[job.Key()] = job
		}
		paths, err := filepath.Glob(samplePath(release + "/fi[nx]*"))
		require.NoError(t, err)
		rest, err := filepath.Glob(samplePath(release + "/slurmrestd*"))
		require.NoError(t, err)
		require.Greater(t, len(paths), 3)
		for _, path := range append(paths, rest...) {
			name := release + "/" + filepath.Base(path)
			t.Run(name, func(t *testing.T) {
				jobs := readClean(t, sample(t, name)).Jobs
				assert.Equal(t, want, usageOf(jobs))
				for _, job := range jobs {
					same := text[job.Key()]
					require.NotNil(t, same, "%v", job)
					assert.Equal(t, essentials(same), essentials(job))
					assert.False(t, job.GpusUnlisted || job.Traits().Has(schemas.TraitUnreadCell), "%v", job)
				}
			})
		}
	}
}

type runEssentials struct {
	key                             schemas.RunKey
	start, end, elapsed, suspended  int64
	state, user, account, allocated string
}

func essentials(j *schemas.Job) runEssentials {
	return runEssentials{j.Key(), j.Start, j.End, j.Elapsed, j.Suspended, j.State, j.User, j.Account, j.Allocated}
}

func TestAJobThatSlurmrestdShowsWithAnAllocationMayNeverHaveStarted(t *testing.T) {
	out := readClean(t, sample(t, "slurm-26.05/slurmrestd.json.gz"))
	assert.Zero(t, out.byID(t, 20).Start)
	assert.NotZero(t, out.byID(t, 26).Start, "it ran for less than a second")
}

func TestOpenRunsHaveOneKeyInTextAndJSON(t *testing.T) {
	keys := func(name string) (open []schemas.RunKey) {
		for _, job := range readClean(t, sample(t, "slurm-26.05/"+name)).Jobs {
			open = append(open, job.Key())
		}
		return open
	}
	assert.ElementsMatch(t, keys("mid.psv"), keys("mid.json.gz"))
	assert.ElementsMatch(t, keys("mid2.psv"), keys("mid2.json.gz"))
}

func TestGPUMemoryIsInMiBInTextAndJSON(t *testing.T) {
	for _, text := range []string{
		lines("JobID|"+figures, "1|ada|COMPLETED|1700000000|1700000100|1700000200|gres/gpumem=16G"),
		`{"jobs": [{"job_id": 1, "state": {"current": "COMPLETED"}, "time": {"submission": 1700000000},
			"tres": {"allocated": [{"type": "gres", "name": "gpumem", "count": 16384}]}}]}`,
	} {
		assert.Equal(t, "gres/gpumem=16384", readClean(t, text).Jobs[0].Allocated)
	}
}
