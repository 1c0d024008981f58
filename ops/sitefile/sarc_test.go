package sitefile_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// zipFolders turns each folder of members under argv[1] into an archive under argv[2], as SARC writes them.
const zipFolders = `
import pathlib, sys, zipfile
plain, cache = map(pathlib.Path, sys.argv[1:])
for folder in plain.glob("*/*/*/*/*"):
    target = cache / folder.relative_to(plain)
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "x", zipfile.ZIP_LZMA) as archive:
        for member in sorted(folder.iterdir()):
            archive.writestr(member.name, member.read_bytes())
`

// writeMembers writes what SARC fetches each day: slurm.conf, and the jobs of that day as they then stood.
func writeMembers(t *testing.T, plain string, c *simulate.Cluster) {
	folder := func(kind string, at time.Time) string {
		return filepath.Join(plain, kind, at.UTC().Format("2006/01/02/15:04:05.000"))
	}
	for _, era := range c.Eras {
		writeFile(t, filepath.Join(folder("slurm_conf", era.Since), c.Name), c.SlurmConf(era))
	}
	for from := c.From; from.Before(c.To); from = from.AddDate(0, 0, 1) {
		to := from.AddDate(0, 0, 1)
		var text strings.Builder
		text.WriteString("Welcome to " + c.Name + "\n")
		_, err := c.WriteJSON(&text, func(yield func(*simulate.Run) bool) {
			for run := range c.Runs() {
				touches := run.Submit < to.Unix() && (run.End == 0 || run.End >= from.Unix())
				if touches && !yield(new(run.At(to.Unix()))) {
					return
				}
			}
		})
		require.NoError(t, err)
		const layout = "2006-01-02T15:04"
		name := c.Name + "_" + from.Format(layout) + "_" + to.Format(layout)
		writeFile(t, filepath.Join(folder("jobs", to), name), text.String())
		writeFile(t, filepath.Join(folder("slurm_conf", to), c.Name), c.SlurmConf(*c.EraAt(to.Unix())))
	}
}

// flatRows are the rows of SARC's database for the runs that ended.
func flatRows(c *simulate.Cluster) string {
	var text strings.Builder
	text.WriteString("job_id,array_job_id,task_id,name,cluster_user,group,account,job_state,partition,nodes," +
		"submit_time,start_time,end_time," +
		"elapsed_time,allocated_cpu,allocated_mem,allocated_node,allocated_billing," +
		"allocated_gres_gpu,allocated_gpu_type,harmonized_gpu_type\n")
	at := func(unix int64) string { return time.Unix(unix, 0).UTC().Format("2006-01-02 15:04:05-07") }
	for r := range c.Runs() {
		if r.Start == 0 || r.End == 0 {
			continue
		}
		array := ","
		if r.ArrayID != 0 {
			array = fmt.Sprint(r.ArrayID, ",", r.Task)
		}
		fmt.Fprintf(&text, "%d,%s,%q,%s,%s,%s,%s,%s,%q,%s,%s,%s,%d,%d,%d,%d,%d,%d,%s,%s\n",
			r.JobID, array, r.Name, r.User, r.Group, r.Account,
			strings.Fields(r.State)[0], r.Partition, r.Nodes, at(r.Submit), at(r.Start), at(r.End), r.Elapsed,
			r.CPUs, r.MemMiB, r.NodeCount, r.Billing, r.GPUs, r.GPUType, r.GPUModel)
	}
	return text.String()
}

func assertTotals(t *testing.T, cli *testbed.CLI, c *simulate.Cluster) {
	t.Helper()
	var got simulate.Totals
	require.NoError(t, json.Unmarshal([]byte(cli.Must("sql", "-o", "jsonl", `SELECT count() AS Runs,
	sum(cpus * elapsed) AS CPUSeconds,
		sum(gpus * elapsed) AS GPUSeconds, sum(rgu * elapsed) AS RGUSeconds,
		sum(billed_rgu * elapsed) AS BilledRGUSeconds
		FROM jobs WHERE cluster = '`+c.Name+"'")), &got))
	want := c.Totals()
	assert.Equal(t, []int64{want.Runs, want.CPUSeconds, want.GPUSeconds},
		[]int64{got.Runs, got.CPUSeconds, got.GPUSeconds}, c.Name)
	assert.InEpsilon(t, want.RGUSeconds, got.RGUSeconds, 1e-7, c.Name)
	assert.InEpsilon(t, want.BilledRGUSeconds, got.BilledRGUSeconds, 1e-7, c.Name)
}

func TestMovingFromSARC(t *testing.T) {
	t.Parallel()
	_, err := exec.LookPath("python3")
	fixture.Require(t, err == nil, "python3")
	dir := t.TempDir()
	plain, cache, site := filepath.Join(dir, "plain"), filepath.Join(dir, "cache"), filepath.Join(dir, "site.yaml")
	var clusters []*simulate.Cluster
	config := "sarc:\n  clusters:\n"
	for _, name := range []string{"mila", "narval", "big_red"} {
		from := time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC)
		c, err := simulate.New(simulate.Config{
			Seed: 7, Name: name, From: from, To: from.AddDate(0, 0, 4), Jobs: 200, WeightChanges: 1,
		})
		require.NoError(t, err)
		clusters = append(clusters, c)
		writeMembers(t, plain, c)
		config += "    " + name + ":\n      timezone: America/Montreal\n      password: s3cret\n" +
			"      gpus_per_nodes:\n        __DEFAULTS__:\n"
		for _, gpu := range c.Settings().GPUs {
			if strings.Contains(gpu.Model, " : ") {
				gpu.Model = "__MIG_FLAG__a100"
			}
			config += "          " + gpu.Type + ": " + gpu.Model + "\n"
		}
	}
	writeFile(t, filepath.Join(cache, "jobs/2025/03/10/00:00:00.000.current"), "unfinished")
	output, err := exec.Command("python3", "-c", zipFolders, plain, cache).CombinedOutput()
	require.NoError(t, err, "%s", output)

	cli := testbed.NewCLI(t)
	configFile := writeFile(t, filepath.Join(dir, "sarc.yaml"), config)
	assert.NotContains(t, cli.Must("init", "--from-sarc", configFile, "-"), "s3cret")
	cli.Must("init", "--from-sarc", filepath.Join(dir, "sarc.yaml"), site)
	cli.Must("apply", site)
	assert.Contains(t, cli.Must("import", "--sarc-cache", cache, "--cluster", "mila"), "2 snapshots of rates added")
	assert.Contains(t, cli.Must("import", "--sarc-cache", cache), "4 snapshots of rates added")
	for _, c := range clusters {
		assertTotals(t, cli, c)
	}
	for i, c := range clusters {
		cli.Must("import", "--cluster", c.Name, writeFile(t, filepath.Join(dir, strconv.Itoa(i)+".csv"), flatRows(c)))
		assertTotals(t, cli, c)
	}

	// With no site file, only the flat rows know the models. They win, even when the cache comes after them.
	bare := testbed.NewCLI(t)
	unknown := []string{
		"sql", "-o", "csv", "SELECT countIf(rgu IS NULL AND end_time IS NOT NULL) > 0 AS unknown FROM jobs",
	}
	load := []string{"import", "--sarc-cache", cache, "--cluster", "mila"}
	bare.Must(load...)
	assert.Equal(t, "unknown\n1\n", bare.Must(unknown...))
	bare.Must("import", "--cluster", "mila", filepath.Join(dir, "0.csv"))
	bare.Must(load...)
	assert.Equal(t, "unknown\n0\n", bare.Must(unknown...))

	for _, wrong := range [][]string{{}, {"--sarc-cache", cache, "jobs.txt"}} {
		assert.Equal(t, 2, cli.Run(slices.Concat([]string{"import"}, wrong)...).Code, wrong)
	}
}
