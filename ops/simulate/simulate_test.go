package simulate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/site"
)

func history(t testing.TB, days int, config Config) *Cluster {
	config.Name, config.From = "sim", time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC)
	config.To = config.From.AddDate(0, 0, days)
	c, err := New(config)
	require.NoError(t, err)
	return c
}

func collect(c *Cluster) (runs []Run) {
	for run := range c.Runs() {
		runs = append(runs, *run)
	}
	return runs
}

func TestHistoriesAreConsistent(t *testing.T) {
	for seed, size := range []struct{ days, jobs, arrayTasks int }{
		{90, 6000, 0}, {30, 20000, 0}, {365, 100000, 0}, {7, 100000, 0}, {60, 50000, 20000},
	} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			c := history(t, size.days, Config{
				Seed: uint64(seed), Jobs: size.jobs, ArrayTasks: size.arrayTasks, WeightChanges: 3, ModeChanges: 1,
			})
			keys, days, busy := map[[3]int64]bool{}, map[int64]bool{}, map[*slot]int64{}
			for r := range c.Runs() {
				keys[[3]int64{r.Submit, int64(cmp.Or(r.ArrayID, r.JobID)), int64(r.Task)}] = true
				days[r.Eligible/86400] = true
				require.True(t, c.From.Unix() <= r.Submit && r.Submit <= r.Eligible && r.Eligible < c.To.Unix(), r)
				if r.Start != 0 {
					require.True(t, r.Start >= max(r.Eligible, busy[r.slot]) && r.Start+r.Elapsed <= c.To.Unix(), r)
					require.True(t, r.CPUs*r.slot.parts <= r.slot.pool.cpus*r.NodeCount && r.MemMiB > 0, r)
					busy[r.slot] = r.Start + r.Elapsed
				}
			}
			totals := c.Totals()
			assert.Len(t, keys, size.jobs)
			assert.Len(t, days, size.days)
			assert.Positive(t, totals.Running)
			assert.Positive(t, totals.Pending)
			assert.Less(t, totals.Pending, totals.Runs/20)
			assert.InDelta(t, 0.675, float64(totals.GPUSeconds)/float64(c.GPUs())/c.seconds(), 0.175)
		})
	}
}

func TestShuffleKeepsTheRuns(t *testing.T) {
	rows := func(shuffle bool) []string {
		var out strings.Builder
		c := history(t, 30, Config{Jobs: 5000, Shuffle: shuffle, WideNodes: 20})
		_, err := c.WriteText(&out, c.Runs(), TextOptions{})
		require.NoError(t, err)
		return strings.Split(out.String(), "\n")
	}
	ordered, shuffled := rows(false), rows(true)
	assert.NotEqual(t, ordered, shuffled)
	assert.Equal(t, slices.Sorted(slices.Values(ordered)), slices.Sorted(slices.Values(shuffled)))
}

// The figures are those that Slurm 22.05 gave.
func TestBillingIsSlurms(t *testing.T) {
	weights := map[string]Weights{"": {222.22, 47.62, map[string]float64{"": 2200}}}
	for _, c := range []struct {
		cpus, gib, gpus int
		max, sum        int64
	}{{4, 16, 1, 2200, 3850}, {40, 16, 1, 8888, 11850}, {40, 16, 4, 8888, 18450}, {1, 180, 1, 8571, 10993}} {
		for mode, want := range map[Mode]int64{ModeMaxTRES: c.max, ModeSum: c.sum} {
			era := Era{Mode: mode, Weights: weights}
			got, _ := era.bill(&Run{CPUs: c.cpus, MemMiB: c.gib << 10, GPUs: c.gpus})
			assert.Equal(t, want, got)
		}
	}
}

func TestRequeueKeepsItsBilling(t *testing.T) {
	c := history(t, 30, Config{Jobs: 20000, WeightChanges: 200})
	runs, stale := collect(c), 0
	for i, r := range runs {
		if r.Requeued && r.Start != 0 {
			require.Equal(t, runs[i-1].Billing, r.Billing)
			if fresh, _ := c.EraAt(r.Start).bill(&r); fresh != r.Billing {
				stale++
			}
		}
	}
	assert.Positive(t, stale)
}

func TestRGUsAreIGUANEs(t *testing.T) {
	table, err := os.ReadFile("../../testdata/sarc/iguane-rgu.csv")
	require.NoError(t, err)
	for _, kind := range []*gpu{v100, a100, h100, l40s} {
		assert.Contains(t, string(table), fmt.Sprintf("\n%s,1.0,%v", kind.model, kind.rgu))
	}
}

func TestFilesAreWellFormed(t *testing.T) {
	c := history(t, 10, Config{Jobs: 1000})
	var out bytes.Buffer
	totals, err := c.WriteJSON(&out, c.Runs())
	require.NoError(t, err)
	assert.Equal(t, c.Totals(), totals)
	assert.InDelta(t, 4800, out.Len()/1000, 500)
	var document struct {
		Jobs []struct{ Time struct{ Elapsed int64 } }
	}
	require.NoError(t, json.Unmarshal(out.Bytes(), &document))
	for i, run := range collect(c) {
		require.Equal(t, run.Elapsed, document.Jobs[i].Time.Elapsed)
	}
	text, err := SiteFile(c)
	require.NoError(t, err)
	_, err = site.ReadSite(strings.NewReader(text))
	require.NoError(t, err)
}

func BenchmarkWriteText(b *testing.B) {
	c := history(b, 200, Config{Jobs: b.N, WeightChanges: 3})
	_, err := c.WriteText(io.Discard, c.Runs(), TextOptions{})
	require.NoError(b, err)
}

func TestOtherSchedulersHoldTheirTotals(t *testing.T) {
	c := history(t, 10, Config{Jobs: 1000})
	var accounting, oarstat, oarnodes bytes.Buffer
	totals, err := c.WriteGridEngine(&accounting)
	require.NoError(t, err)
	for line := range strings.Lines(accounting.String()) {
		if fields := strings.Split(line, ":"); line[0] != '#' {
			require.Len(t, fields, 45)
			var seconds, slots int64
			_, err := fmt.Sscan(fields[13]+" "+fields[34], &seconds, &slots)
			require.NoError(t, err)
			totals.CPUSeconds -= seconds * slots
		}
	}
	assert.Zero(t, totals.CPUSeconds)

	totals, err = c.WriteOAR(&oarstat)
	require.NoError(t, errors.Join(err, c.WriteOARNodes(&oarnodes)))
	var jobs map[string]oarJob
	var resources map[int]struct{ GPU int }
	require.NoError(t, json.Unmarshal(oarstat.Bytes(), &jobs))
	require.NoError(t, json.Unmarshal(oarnodes.Bytes(), &resources))
	assert.Len(t, jobs, int(totals.Runs))
	for _, job := range jobs {
		gpus := map[int]bool{0: true}
		for _, id := range job.Resources {
			gpus[resources[id].GPU] = true
		}
		totals.CPUSeconds -= (job.Stop - job.Start) * int64(len(job.Resources))
		totals.GPUSeconds -= (job.Stop - job.Start) * int64(len(gpus)-1)
	}
	assert.Zero(t, totals.CPUSeconds)
	assert.Zero(t, totals.GPUSeconds)
}
