package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/demo"
	"github.com/sluice-hpc/sluice/ops/simulate"
)

func (u user) number(sql string) float64 {
	x, err := strconv.ParseFloat(u.ask(sql), 64)
	require.NoError(u.t, err, sql)
	return x
}

// testDemos runs one small demo for those of the docs, whose flags it checks. That must replace an earlier history,
// have the simulator's totals and pass every check.
func testDemos(t *testing.T, statements []string) {
	require.Contains(t, statements, "sluice demo")
	u, end := newWorkplace(t), time.Now().Truncate(time.Hour)
	for _, statement := range statements {
		u.runToEnd(statement + " --help")
	}
	parent := "SLUICE_DATA_DIR=" + u.DataDir
	u.useLedger(filepath.Join(u.DataDir, "demo"))
	u.Must("import", "--cluster", "aspen", u.file("earlier.txt", header+record("1", "a")))
	ledger := slices.Clone(u.Env)
	u.Env = append(u.Env, parent, "SLUICE_NATS_URL=nats://127.0.0.1:1") // The demo must not touch a site's servers.
	const jobs = 3000
	assert.Contains(t, u.Must("demo", "--jobs", fmt.Sprint(jobs), "--seed", "7", "--until", end.Format(time.RFC3339)),
		"rgu_hours")
	script, err := demo.Write(t.TempDir(), 7, jobs, end)
	require.NoError(t, err)
	u.Env = ledger
	assert.Contains(t, u.Must("invoices", "diff"), "late jobs")
	require.Len(t, script.Truth, 5)
	for cluster, truth := range script.Truth {
		of := " FROM jobs WHERE cluster = '" + cluster + "'"
		assert.Equal(t, fmt.Sprintf("%d,%d,%d", truth.Runs, truth.CPUSeconds, truth.GPUSeconds),
			u.ask("SELECT count(), sum(cpus * elapsed), sum(gpus * elapsed)"+of), cluster)
		assert.InEpsilon(t, truth.RGUSeconds, u.number("SELECT sum(rgu * elapsed)"+of), 1e-9, cluster)
	}
	assert.Equal(t, "No faults.\n", u.Must("check"))
	rules := u.file("site.yaml", "notices: {rules: [{rule: idle_gpus}, {rule: award_running_out}]}")
	due := u.Must("notify", "--config", rules, "-o", "csv")
	assert.Regexp(t, `idle_gpus,.*@example.org,due,`, due)
	assert.Contains(t, due, "award_running_out")
	assert.Regexp(t, `,aspen,[1-9]`, u.Must("utilization", "--cluster", "aspen", "--fields", "down_cpus", "-o", "csv"))
}

func TestInferredRatesPriceAHistoryAndYieldToRealOnes(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	from := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
	c, err := simulate.New(simulate.Config{
		Seed: 5, Name: "c", From: from, To: from.AddDate(0, 4, 0), Jobs: 6000, WeightChanges: 3,
	})
	require.NoError(t, err)
	jobs, err := os.Create(filepath.Join(t.TempDir(), "jobs.txt"))
	require.NoError(t, err)
	defer jobs.Close()
	truth, err := c.WriteText(jobs, c.Runs(), simulate.TextOptions{})
	require.NoError(t, err)
	site, err := simulate.SiteFile(c)
	require.NoError(t, err)
	u.Must("apply", u.file("site.yaml", site))
	u.Must("import", "--cluster", "c", jobs.Name())
	add := func(era simulate.Era) {
		conf := u.file("slurm.conf", c.SlurmConf(era))
		u.Must("rates", "add", "--cluster", "c", "--since", era.Since.Format(time.RFC3339), conf)
	}
	const billed = "SELECT sum(billed_rgu * elapsed) FROM jobs"
	const inferred = "SELECT countIf(has(notes, 'inferred_rates')) FROM jobs"

	assert.Regexp(t, "^since,partition,gpu_type,billing,", u.Must("rates", "infer", "--cluster", "c", "-o", "csv"))
	assert.Equal(t, "0", u.ask("SELECT count() FROM gpu_billing"), "nothing changes until --apply")
	u.Must("rates", "infer", "--cluster", "c", "--apply")
	assert.InEpsilon(t, truth.BilledRGUSeconds, u.number(billed), 0.001)
	assert.Equal(t, "inferred", u.ask("SELECT DISTINCT origin FROM gpu_billing"))
	u.Must("check")

	add(c.Eras[0])
	assert.Equal(t, "0", u.ask(inferred), "a real snapshot outranks an earlier inference")
	assert.Equal(t, 1, u.Run("check").Code)
	u.Must("rates", "infer", "--cluster", "c", "--apply")
	assert.InEpsilon(t, truth.BilledRGUSeconds, u.number(billed), 0.001, "the missed changes are filled in")
	assert.Equal(t, "0", u.ask(inferred+" WHERE start_time < "+strconv.FormatInt(c.Eras[1].Since.Unix(), 10)))
	u.Must("check")

	for _, era := range c.Eras[1:] {
		add(era)
	}
	u.Must("rates", "infer", "--cluster", "c", "--apply")
	assert.Equal(t, "0", u.ask(inferred))
	assert.InEpsilon(t, truth.BilledRGUSeconds, u.number(billed), 1e-9)
}
