package view

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

// Gap is a column that says what a total leaves out, and how to put it.
type Gap struct{ Column, Words string }

// Gaps are such columns for the totals that pages and statements show.
var Gaps = []Gap{
	{"unknown_gpu_hours", "GPU-hours of unknown RGU"},
	{"unknown_billed_gpu_hours", "GPU-hours of unknown billing"},
	{"uncounted_jobs", "jobs with an unknown number of GPUs"},
	{"uncounted_cpu_jobs", "jobs with an unknown number of CPUs"},
}

// Unpriced is the same for a cost.
var Unpriced = Gap{"unpriced_jobs", "jobs that could not be priced"}

// meanGaps are the same for the reports of what is in use.
var meanGaps = []Gap{
	{"mean_unknown_gpus", "GPUs of unknown RGU from any figure in RGUs"},
	{"mean_uncounted_jobs", "running jobs with an unknown number of GPUs"},
	{"mean_uncounted_cpu_jobs", "running jobs with an unknown number of CPUs"},
	{"queued_uncounted_jobs", "queued jobs whose request for GPUs is unknown"},
	{"queued_uncounted_cpu_jobs", "queued jobs whose request for CPUs is unknown"},
	{"uncounted_job_hours", "hours of jobs whose size is unknown"},
}

// NoteGaps marks the periods of a chart in which the data leave something out.
func (t Timeline) NoteGaps(c chart.Chart, data Data) {
	leftOut := make([][]string, len(c.Periods))
	for _, gap := range slices.Concat(Gaps, meanGaps, []Gap{Unpriced}) {
		for i, x := range t.Series("", data, gap.Column).Values {
			if x > 0 {
				leftOut[i] = append(leftOut[i], table.Figure(x)+" "+gap.Words)
			}
		}
	}
	for i, gaps := range leftOut {
		if gaps != nil {
			c.Periods[i].AddNote("Leaves out " + strings.Join(gaps, ", and "))
		}
	}
}
