package simulate

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// finishedRuns yields the runs that started and ended, which is all that Grid Engine's file holds. They have no
// billing, because neither Grid Engine nor OAR bills.
func (c *Cluster) finishedRuns(yield func(*Run) bool) {
	for run := range c.Runs() {
		if run.Start != 0 && run.End != 0 {
			unbilled := *run
			unbilled.Billing, unbilled.BilledRGU = 0, 0
			if !yield(&unbilled) {
				return
			}
		}
	}
}

// GridEngineSettings returns the entry in the site file that goes with WriteGridEngine.
func (c *Cluster) GridEngineSettings() site.Settings {
	settings := site.Settings{
		Scheduler: "gridengine", Timezone: c.Zone.String(), GPUConsumable: site.GPUConsumable{Per: "job"},
	}
	for _, p := range c.pools {
		if p.gpu != nil {
			settings.GPUs = append(settings.GPUs, site.GPUMapping{Nodes: p.hostlist(1, p.nodes), Model: p.gpu.model})
		}
	}
	return settings
}

// WriteGridEngine writes the runs that started and ended as an accounting file
// of Son of Grid Engine, and returns their totals.
func (c *Cluster) WriteGridEngine(w io.Writer) (Totals, error) {
	const header = "# Version: 8.1.9\n# \n# DO NOT MODIFY THIS FILE MANUALLY!\n# \n"
	return writeRuns(w, c.finishedRuns, header, func(row []byte, r *Run) []byte {
		task, failed, status, environment := uint32(0), 0, r.ExitCode, "NONE"
		if r.ArrayID != 0 {
			task = r.Task + 1
		}
		switch r.State {
		case "COMPLETED", "FAILED":
		case "TIMEOUT":
			failed, status = 37, 137
		case "REQUEUED", "PREEMPTED", "NODE_FAIL":
			failed, status = 25, 137
		default:
			failed, status = 100, 137
		}
		category := "-l "
		if r.GPUs > 0 {
			category += "gpu=" + strconv.Itoa(r.GPUs) + ","
		}
		category += "h_rt=" + strconv.FormatInt(r.TimeLimit, 10)
		if r.CPUs > 1 {
			environment = "smp"
			category += " -pe smp " + strconv.Itoa(r.CPUs)
		}
		cpu := float64(r.Elapsed) * float64(r.CPUs) * float64(50+r.JobID%50) / 100
		host := r.slot.pool.host(r.slot.firstNode)
		row = fmt.Appendf(row, "%s.q:%s:%s:%s:%s:%d:%s:0:",
			r.Partition, host, r.Group, r.User, r.Name, cmp.Or(r.ArrayID, r.JobID), r.Account)
		row = fmt.Appendf(row, "%d:%d:%d:%d:%d:%d:%f:", r.Submit, r.Start, r.End, failed, status, r.Elapsed, cpu)
		const restOfRusage = "0.000000:8000.000000:0:0:0:0:1500:0:0:0.000000:16:0:0:0:10:5:"
		row = append(row, restOfRusage...)
		return fmt.Appendf(row, "%s:defaultdepartment:%s:%d:%d:%f:0.000000:0.000000:%s:0.000000:NONE:0.000000:0:0\n",
			r.Group, environment, r.CPUs, task, cpu, category)
	}, "")
}
