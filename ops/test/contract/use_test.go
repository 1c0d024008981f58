package contract

import (
	"encoding/csv"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// jobstats60 says: CPU 75%, memory 25%, GPU 60%.
const jobstats60 = "JS1:H4sIAAAAAAACA1WOzQqEMAyE3yXnsjRptK0vI7KWpaBW1npYpe++9Qehl5Aw+WZmhyn0boFmhwmPGUPshnZ0Y/" +
	"j+oDGVsVZxZUnAurj+EQhZs1E1G3Ej0Y8OGiWlfEkB73nNpizgM69t6bmDzApZtrUmW+dnLO50QUXcySgiJKpY08Wg1EozGuKHiX" +
	"7wWxd9mG7GnG2OgLyklMq2mNueZO5K6Q/ETlmLDAEAAA=="

const (
	useHeader = "JobID|User|Group|QOS|Partition|State|Submit|Start|End|NodeList|AllocTRES|TotalCPU|TRESUsageInTot|" +
		"AdminComment\n"
	useConf = "NodeName=g1 CPUs=8 Gres=gpu:v100:4 Version=24.11.5\nNodeName=g2 CPUs=8 Gres=gpu:v100:4\n" +
		"NodeName=t1 CPUs=8 Gres=gpu:t4:1\nNodeName=c1 CPUs=8\n" +
		"AccountingStorageTRES=gres/gpu\nPartitionName=p Nodes=g[1-2],t1,c1\n"
)

// usedRun starts on the day of March 2025 that is its id. It has a batch step if it has a usage.
type usedRun struct {
	user                                 string
	hours                                int
	node, held, totalCPU, usage, comment string
}

func dumpOf(runs []usedRun, steps bool) string {
	dump := useHeader
	for i, r := range runs {
		start := 1740787300 + i*86400
		shared := fmt.Sprintf("COMPLETED|%d|%[1]d|%d|%s|%s,node=1", start, start+r.hours*3600, r.node, r.held)
		if !steps || r.usage == "" {
			dump += fmt.Sprintf("%d|%s|g|q|p|%s|00:00:00||%s\n", i+1, r.user, shared, r.comment)
			continue
		}
		dump += fmt.Sprintf("%d|%s|g|q|p|%s|%s||%s\n", i+1, r.user, shared, r.totalCPU, r.comment) +
			fmt.Sprintf("%d.batch|||||%s|%s|%s|\n", i+1, shared, r.totalCPU, r.usage)
	}
	return dump
}

// report returns a command's rows, with numbers cut to four digits and - for NULL.
func (s testSite) report(args ...string) (rows []string) {
	records, err := csv.NewReader(strings.NewReader(s.Must(append(args, "-o", "csv")...))).ReadAll()
	require.NoError(s.t, err)
	for _, record := range records[1:] {
		if records[0][0] == "period" {
			record = record[1:]
		}
		for i, cell := range record {
			if x, err := strconv.ParseFloat(cell, 64); err == nil {
				record[i] = strconv.FormatFloat(x, 'g', 4, 64)
			} else if cell == "" {
				record[i] = "-"
			}
		}
		rows = append(rows, strings.Join(record, " "))
	}
	return rows
}

func TestUseFromSlurmAlone(t *testing.T) {
	t.Parallel()
	const v100 = "cpu=4,mem=16G,gres/gpu:v100=1,gres/gpu=1"
	const fourV100s = "cpu=4,mem=16G,gres/gpu:v100=4,gres/gpu=4"
	runs := []usedRun{
		{"ada", 1, "c1", "cpu=8,mem=16G,energy=1800000", "02:00:00", "mem=2G", ""},
		{"ada", 3, "c1", "cpu=4,mem=16G,energy=9000000", "12:00:00", "mem=20G", ""},
		{"bob", 1, "g1", "cpu=4,mem=8G,gres/gpu:v100=2,gres/gpu=2", "", "", jobstats60},
		{"bob", 2, "g1", v100, "08:00:00", "gres/gpuutil=90,mem=16G", ""},
		{"cy", 10, "g1", v100, "1-16:00:00", "gres/gpuutil=10,mem=16G", ""},
		{"cy", 10, "g2", v100, "1-16:00:00", "gres/gpuutil=0,mem=16G", ""},
		// No T4 has ever shown more than 0, so Slurm may be unable to read them.
		{"di", 1, "t1", "cpu=4,mem=16G,gres/gpu:t4=1,gres/gpu=1", "01:00:00", "gres/gpuutil=0,mem=16G", ""},
		// Only g1 is known to have a release that reads all of a run's GPUs.
		{"ed", 1, "g1", fourV100s, "04:00:00", "gres/gpuutil=100,mem=16G", ""},
		{"ed", 1, "g2", fourV100s, "04:00:00", "gres/gpuutil=0,mem=16G", ""},
	}
	s := newSite(t)
	settings := site.Settings{Timezone: "UTC", GPUs: []site.GPUMapping{{Type: "v100", Model: "V100-SXM2-16GB"}}}
	s.describe(map[string]site.Cluster{"c": {Settings: settings}})
	s.Must("rates", "add", "--cluster", "c", "--since", "2025-01-01", s.put("slurm.conf", useConf))
	load := func(steps bool) string {
		return s.Must("import", "--cluster", "c", s.put("jobs.txt", dumpOf(runs, steps)))
	}
	efficiencies := func() []string {
		return s.report("jobs", "--fields",
			"cpu_efficiency,cpu_source,memory_efficiency,memory_source,gpu_utilization,gpu_idle_share,gpu_source")
	}
	const nothing, fromJobstats = "- - - - - - -", "0.75 jobstats 0.25 jobstats 0.6 0.4 jobstats"
	without := []string{nothing, nothing, fromJobstats, nothing, nothing, nothing, nothing, nothing, nothing}
	with := []string{
		"0.25 scheduler 0.125 scheduler - - -", "1 scheduler 1 scheduler - - -", fromJobstats,
		"1 scheduler 1 scheduler - - peak", "1 scheduler 1 scheduler - 0.9 peak", "1 scheduler 1 scheduler - 1 peak",
		"0.25 scheduler 1 scheduler - - -", "1 scheduler 1 scheduler - 0.75 peak", "1 scheduler 1 scheduler - - -",
	}
	load(false)
	assert.Equal(t, without, efficiencies())
	assert.Contains(t, load(true), "8 changed")
	assert.Equal(t, with, efficiencies())
	withSteps := s.ask("SELECT max(change) FROM reports")
	load(false)
	assert.Equal(t, with, efficiencies(), "a dump without steps takes nothing away")

	t.Log("sums are weighted by time, and a peak never counts as use")
	assert.Equal(t, []string{"ada 0.7 0.7812 0 0 0 0"},
		s.report("usage", "--by", "user", "--user", "ada", "--fields", "cpu_efficiency,memory_efficiency"))
	assert.Equal(t, []string{"bob 1.2 0.8 2 0.6 0.2 0", "cy - 19 1 - 0.95 0", "di - - 1 - - 0"},
		s.report("usage", "--by", "user", "--user", "bob,cy,di", "--fields",
			"used_gpu_hours,wasted_gpu_hours,unmeasured_gpu_hours,gpu_utilization,wasted_gpu_share"))
	assert.Contains(t, s.Run("check", "--waste").Stdout, "cy hardly used the GPUs: at least 95% of 20.0")
	assert.Equal(t, []string{
		"It used 2 of its 16 GiB of memory: 3 GiB would have done.",
		"Its GPU time was at least 90% idle: check that the program uses its GPUs and is not waiting for data, " +
			"or ask for a smaller one.",
		"It kept 1 of its 4 CPUs busy on average: try 1.",
	}, s.report("jobs", "--job", "1,5,7", "--fields", "advice"))
	assert.Regexp(t, `(?s)CPU efficiency +25.0%, by the scheduler's record.*12.5% \(2 GiB of 16 GiB.*`+
		`0.5 kWh, by a meter.*3 GiB would have done`, s.Must("explain", "--cluster", "c", "1"))

	t.Log("energy is measured on a whole node, estimated from rated power, or unknown")
	energy := func() []string { return s.report("jobs", "--job", "1,2,3", "--fields", "energy,energy_source") }
	assert.Equal(t, []string{"0.5 0 - meter", "- - - -", "0.6 0.6 - estimate"}, energy())
	assert.Equal(t, []string{"ada 2 3000 0", "bob 2 - 2"},
		s.report("usage", "--by", "user", "--user", "ada,bob", "--fields", "jobs", "--tres", "energy"))
	settings.Energy.WattsPerCPU = 10
	settings.Carbon = []site.Carbon{
		{PUE: 1.5, GramsPerKWh: 100, Span: site.Span{Since: "2025-03-02"}},
		{PUE: 2, GramsPerKWh: 500, Span: site.Span{Since: "2025-03-03"}},
	}
	s.describe(map[string]site.Cluster{"c": {Settings: settings}})
	assert.Equal(t, []string{"0.5 0 - meter", "0.12 0.12 0.018 estimate", "0.64 0.64 0.64 estimate"}, energy())
	assert.Equal(t, []string{"0.62 0.12 0.018 0 1"}, s.report("usage", "--user", "ada", "--fields", "energy"))
	assert.Equal(t, with, efficiencies(), "re-pricing keeps what was put together")

	s.Must("undo", withSteps)
	assert.Equal(t, without, efficiencies())
}
