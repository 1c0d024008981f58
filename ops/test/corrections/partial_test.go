package corrections

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func testdata(t *testing.T, name string) string {
	text, err := os.ReadFile(fixture.Testdata(t, name))
	require.NoError(t, err)
	return string(text)
}

// withoutColumns drops columns from a dump whose cells are set apart by bars.
func withoutColumns(dump string, names ...string) string {
	var text strings.Builder
	var header []string
	for line := range strings.Lines(dump) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "|")
		if header == nil {
			header = cells
		}
		var kept []string
		for i, cell := range cells {
			if !slices.Contains(names, header[min(i, len(header)-1)]) {
				kept = append(kept, cell)
			}
		}
		text.WriteString(strings.Join(kept, "|") + "\n")
	}
	return text.String()
}

func TestADumpWithPartialKeysNeverCountsBesideAFullerOne(t *testing.T) {
	l := newLedger(t)
	full := testdata(t, "slurm-24.11/final.psv")
	noSubmit, rawID := withoutColumns(full, "Submit"), withoutColumns(full, "JobID")
	const totals, want = "SELECT count(), sum(gpus * elapsed), sum(cpus * elapsed) FROM jobs", "97,700,2359"
	l.load(noSubmit)
	for _, fuller := range []string{rawID, full} {
		l.load(fuller)
		assert.Equal(t, want, l.ask(totals))
	}
	l.merge()
	l.Must("undo", l.lastChange())
	assert.Equal(t, want, l.ask(totals), "the rows that gave way are back")

	l.inRounds(map[string][]string{
		"fuller-first": {full, withoutColumns(full, "Submit", "JobID"), rawID, noSubmit},
		"no-raw-ids":   {withoutColumns(full, "Submit", "JobIDRaw"), rawID, withoutColumns(full, "JobIDRaw")},
		"still-open":   {testdata(t, "slurm-24.11/mid2.psv"), withoutColumns(full, "Submit", "JobID")},
	}, func(cluster string, round int) {
		if round > 0 {
			assert.Equal(t, want, l.ask(totals+" WHERE cluster = '"+cluster+"'"), "%s, dump %d", cluster, round)
		}
	})
	l.merge()
	assert.Equal(t, "0", l.ask("SELECT countIf(has(notes, 'submit_unknown')) FROM jobs WHERE cluster = 'fuller-first'"))
	assert.Equal(t, slices.Repeat([]string{want}, 4), strings.Fields(l.rebuilt().ask(totals+" GROUP BY cluster")))
}

func TestWhatARecordLacksIsNull(t *testing.T) {
	l := newLedger(t)
	cases := []struct{ file, columns, want string }{
		{"no-submit", "sum(cpu_hours), count(wait), count(backfilled), count(priority)", "8,0,0,0"},
		{"raw-id", "sum(gpu_hours), count(wait)", "1,1"},
		{"comma", "sum(gpu_hours)", "1"},
		{"cut-range", "count(), count(range_tasks), countIf(has(notes, 'tasks_unknown'))", "1,0,1"},
		{"cut-limit", "sum(gpu_hours), count(time_limit), countIf(has(notes, 'cell_unread'))", "2,1,2"},
		{"new-state", "sum(gpu_hours), min(state)", "1,QUARANTINED"},
		{"script-args", "sum(gpus), count(gpus)", "1,2"},
	}
	for _, c := range cases {
		require.Zero(t, l.publish(c.file, l.file(testdata(t, "cases/"+c.file+".txt"))).Code, c.file)
	}
	l.pipeline.CatchUp()
	for _, c := range cases {
		assert.Equal(t, c.want, l.ask("SELECT "+c.columns+" FROM jobs WHERE cluster = '"+c.file+"'"), c.file)
	}
	for cluster, want := range map[string]string{"no-submit": "1,,,", "raw-id": "1,0,0,0"} {
		waits := l.Must("waits", "--cluster", cluster, "--from", "2025-01-01", "--by", "cluster", "--output", "csv",
			"--fields", "jobs,wait_p50,wait_max,mean_held")
		assert.Equal(t, "2025-01-01T00:00:00Z,"+cluster+","+want, withoutHeader(waits))
	}
}

func TestNamesInSheetsMatchWhateverTheirCase(t *testing.T) {
	l := newLedger(t)
	l.Must("people", "load", l.file("cluster,login,person\nC,ada,Ada\n"))
	l.load(dump{account: "Lab_gpu", count: 3}.String())
	assert.Contains(t, l.Must("usage", "--by", "person", "--fields", "gpu_hours", "--output", "csv"), "Ada,3")

	awards := l.file("account,cluster,start,end,gpu_years\n" +
		"LAB,C,2024-04-01,2025-03-31,1\nLAB,C,2024-04-01,2025-03-31,\n")
	assert.Contains(t, l.refused("awards", "load", awards), "--end-dates inclusive")
	said := l.Run("awards", "load", "--end-dates", "inclusive", awards).Stderr
	assert.Contains(t, said, "Skipped 1 row")
	assert.NotContains(t, said, "the ledger has no")
	used := l.Must("allocations", "--account", "lab", "--fields", "used_years", "--output", "csv")
	assert.Contains(t, used, "0.00034", "3 GPU-hours")
}

func TestQconfSettlesGridEnginesConsumable(t *testing.T) {
	l := newLedger(t)
	const gpus = "SELECT ifNull(gpus, -1) FROM jobs ORDER BY job_id"
	l.load(testdata(t, "cases/ge-scopes.jsonl") + testdata(t, "cases/ge-per-slot.acct"))
	assert.Equal(t, "1\n-1\n2\n-1", l.ask(gpus))
	assert.Equal(t, "2", l.ask("SELECT countIf(has(notes, 'gpu_consumable_unknown')) FROM jobs"))

	l.Must("rates", "add", "--cluster", "c", "--since", "2026-12-31T00:00:00Z",
		l.file(testdata(t, "gridengine-8.1.9/qconf-sc.txt")))
	assert.Equal(t, "1\n7\n2\n16", l.ask(gpus))
}
