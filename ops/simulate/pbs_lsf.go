package simulate

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// LogSettings returns the entry in the site file that goes with WritePBS or WriteLSF.
func (c *Cluster) LogSettings(scheduler string) site.Settings {
	settings := c.GridEngineSettings()
	settings.Scheduler, settings.GPUConsumable = scheduler, site.GPUConsumable{}
	return settings
}

// WritePBS writes the runs that started and ended as OpenPBS logs them, each as a job with a Q, an S and an E.
// It calls write with the name and the text of each day's file, and returns the runs' totals.
func (c *Cluster) WritePBS(write func(name string, text []byte) error) (totals Totals, err error) {
	type record struct {
		at   int64
		kind byte
		run  *Run
	}
	var records []record
	for run := range c.finishedRuns {
		totals.Add(run)
		run.JobID = uint64(totals.Runs)
		records = append(records, record{run.Submit, 'Q', run}, record{run.Start, 'S', run}, record{run.End, 'E', run})
	}
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.at, b.at) })
	var text []byte
	dayOf := func(i int) string { return time.Unix(records[i].at, 0).In(c.Zone).Format("20060102") }
	for i, r := range records {
		text = time.Unix(r.at, 0).In(c.Zone).AppendFormat(text, "01/02/2006 15:04:05")
		if text = appendPBS(text, r.kind, r.run); i+1 == len(records) || dayOf(i+1) != dayOf(i) {
			if err := write(dayOf(i), text); err != nil {
				return totals, err
			}
			text = text[:0]
		}
	}
	return totals, nil
}

func appendPBS(row []byte, kind byte, r *Run) []byte {
	clock := func(seconds int64) string {
		return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
	}
	host := r.slot.pool.host(r.slot.firstNode)
	row = fmt.Appendf(row, `;%c;%d.srv;user=%s group=%s account="%s" project=_pbs_project_default jobname=%s queue=%s `,
		kind, r.JobID, r.User, r.Group, r.Account, strings.ReplaceAll(r.Name, " ", "_"), r.Partition)
	row = fmt.Appendf(row, "ctime=%d qtime=%[1]d etime=%[1]d ", r.Submit)
	chunk := fmt.Sprintf("ncpus=%d:mem=%dmb:ngpus=%d", r.CPUs, r.MemMiB, r.GPUs)
	if kind != 'Q' {
		row = fmt.Appendf(row, "start=%d exec_host=%s/0*%d exec_vnode=(%[2]s:%[4]s) ", r.Start, host, r.CPUs, chunk)
	}
	row = fmt.Appendf(row, "Resource_List.mem=%dmb Resource_List.ncpus=%d Resource_List.ngpus=%d "+
		"Resource_List.nodect=1 Resource_List.place=free Resource_List.select=1:%s Resource_List.walltime=%s ",
		r.MemMiB, r.CPUs, r.GPUs, chunk, clock(r.TimeLimit))
	switch kind {
	case 'S':
		row = fmt.Appendf(row, "resource_assigned.mem=%dmb resource_assigned.ncpus=%d resource_assigned.ngpus=%d ",
			r.MemMiB, r.CPUs, r.GPUs)
	case 'E':
		row = fmt.Appendf(row, "session=4242 end=%d Exit_status=%d resources_used.cpupercent=98 "+
			"resources_used.cput=%s resources_used.mem=4968kb resources_used.ncpus=%d resources_used.vmem=10276kb "+
			"resources_used.walltime=%[3]s run_count=1", r.End, r.ExitCode, clock(r.Elapsed), r.CPUs)
	}
	return append(row, '\n')
}

// WriteLSF writes the runs that started and ended as an lsb.acct of LSF 10.1 with SHORT_EVENTFILE, and returns
// their totals.
func (c *Cluster) WriteLSF(w io.Writer) (Totals, error) {
	return writeRuns(w, c.finishedRuns, "", func(row []byte, r *Run) []byte {
		index, status, request := uint32(0), 32, "select[type == any] order[r15s:pg] "
		if r.ArrayID != 0 {
			index = r.Task + 1
		}
		if r.State == "COMPLETED" {
			status = 64
		}
		if r.GPUs > 0 {
			request += "rusage[ngpus_physical=" + strconv.Itoa(r.GPUs) + ".00/host] "
		}
		hosts := fmt.Sprintf(`1 "%d*%s"`, r.CPUs, r.slot.pool.host(r.slot.firstNode))
		row = fmt.Appendf(row, `"JOB_FINISH" "10.108" %d %d 1501 33554434 %d %d 0 0 %d "%s" "%s" "" "" "" "login1" `,
			r.End, cmp.Or(r.ArrayID, r.JobID), r.CPUs, r.Submit, r.Start, r.User, r.Partition)
		row = fmt.Appendf(row, `"%s" "" "out.log" "" "%d.%d" 0 %s %d 100.0 "%s" "./run.sh" %d.250000 0.500000 `,
			r.WorkDir, r.Submit, r.JobID, hosts, status, r.Name, r.Elapsed)
		row = fmt.Appendf(row, `3756 0 -1 0 0 1027 4 0 928 16 -1 0 0 0 33 1 -1 "" "%s" %d %d "" "" %d 3072 0 `,
			r.Account, r.ExitCode<<8, r.CPUs, index)
		row = fmt.Appendf(row, `"" "" "" "" 0 "" 0 "" -1 "" "" "" "" -1 "" "" 5136 "" %d "" "" 2 1032 "0" 1033 "0" `,
			r.Start)
		return fmt.Appendf(row, `0 %d 0 3072 "%s" "" -1 "" -1 0 "" 0 0 "" %d "%s" 0 "" 0.000000 0.00 0.00 0.00 0.00 `+
			"%s -1 0 0 0 0 0\n", r.TimeLimit, request, r.Elapsed, r.WorkDir, hosts)
	}, "")
}
