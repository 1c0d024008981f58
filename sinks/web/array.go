package web

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const arrayRunFields = "cluster,array_job_id,task_id,range_tasks,job_id,outcome,state,exit_code,signal,start_time," +
	"elapsed,nodes,cpus,gpus,gpu_model,cpu_hours,gpu_hours,rgu_hours"

var outcomeTones = map[string]view.Tone{
	"failed": view.Bad, "timed_out": view.Warn, "lost": view.Warn, "running": view.Good, "pending": view.Faint,
}

// showArray shows an array, or a chain of resubmissions.
func showArray(v *pageRequest) error {
	job, err := v.readJobID("array")
	if err != nil {
		return err
	}
	limit, err := v.rowLimit()
	if err != nil {
		return err
	}
	v.panel("Runs", wide, func(p *view.Panel) error { return v.arrayRuns(p, job, limit) })
	arrays, err := v.readOf(job, report.Arrays)
	if err != nil || len(arrays.Rows) == 0 {
		return cmp.Or(err, error(errNoJob))
	}
	v.page.Lead = joinNonEmpty(" · ", jobName(arrays.Rows[len(arrays.Rows)-1]),
		"times are in "+arrays.Question.Zone.String())
	if arrays.Sum("tasks") == 1 && arrays.Sum("runs") > 1 {
		v.page.Kind = "chain of runs on " + job.cluster
	}
	v.page.Figures, v.page.Tabs = v.arrayFigures(arrays.Data), v.outcomeChoices(arrays.Data)
	v.panel("Submitted", wide, func(p *view.Panel) error {
		arrays.annotate(p)
		columns := []string{"user", "account", "submit_time", "end_time", "tasks", "runs"}
		p.Table = view.Tabulate(arrays.Data, columns, v.linkJob)
		return nil
	})
	return nil
}

// arrayFigures gives what an array used and lost, in CPU-hours and, if it held GPUs, in the best unit known for them.
func (v *pageRequest) arrayFigures(arrays view.Data) []view.Figure {
	sum := func(column string) string { return table.Figure(arrays.Sum(column)) }
	figures := []view.Figure{{Label: "Tasks", Value: sum("tasks"), Note: "in " + sum("runs") + " runs"}}
	if failed := arrays.Sum("failed") + arrays.Sum("timed_out"); failed > 0 {
		figures = append(figures, view.Figure{
			Label: "Failed or timed out", Value: table.Figure(failed), Note: "tasks", Tone: view.Bad,
			Link: v.selfLink("outcome", "failed,timed_out"),
		})
	}
	measures := []string{"cpu_hours"}
	if arrays.Sum("unknown_gpu_hours") > 0 {
		measures = []string{"gpu_hours", "cpu_hours"}
	} else if arrays.Sum("gpu_hours") != 0 {
		measures = []string{"rgu_hours", "cpu_hours"}
	}
	for _, measure := range measures {
		figures = append(figures, view.Figure{Label: view.Title(measure), Value: sum(measure), Note: "of all runs"})
		if arrays.Sum("lost_seconds") > 0 {
			figures = append(figures, view.Figure{
				Label: view.Title("lost_" + measure), Value: sum("lost_" + measure), Tone: view.Warn,
				Note: "the runs after them took " + sum("redone_"+measure), Link: v.selfLink("outcome", "lost"),
			})
		}
	}
	for _, gap := range view.Gaps {
		if slices.Contains(arrays.Columns, gap.Column) && arrays.Sum(gap.Column) > 0 {
			figures = append(figures,
				view.Figure{Label: leftOutLabel, Value: sum(gap.Column), Note: gap.Words, Tone: view.Warn})
		}
	}
	return figures
}

// outcomeChoices offers the outcomes that occur, with the number of their tasks.
func (v *pageRequest) outcomeChoices(arrays view.Data) []view.Link {
	chosen := strings.Split(v.query.Get("outcome"), ",")
	links := []view.Link{{Text: "All runs", URL: v.selfLink("outcome", ""), Current: !v.query.Has("outcome")}}
	for _, outcome := range report.Outcomes {
		link := view.Link{
			Text: view.Title(outcome), URL: v.selfLink("outcome", outcome), Current: slices.Contains(chosen, outcome),
		}
		if outcome == "lost" && arrays.Sum("lost_seconds") > 0 {
			links = append(links, link)
		} else if tasks := arrays.Sum(outcome); slices.Contains(arrays.Columns, outcome) && tasks != 0 {
			link.Text += " " + table.Figure(tasks)
			links = append(links, link)
		}
	}
	return links
}

func (v *pageRequest) arrayRuns(p *view.Panel, job namedJob, limit int) error {
	outcomes := strings.Join(v.query["outcome"], ",")
	runs, err := v.readOf(job, report.ArrayRuns, "fields", arrayRunFields, "outcome", outcomes,
		"sort", v.query.Get("sort"), "limit", strconv.Itoa(limit+1))
	if outcomes != "" && len(runs.Rows) <= limit && len(runs.Filled("range_tasks")) == 0 {
		p.Summary = taskNumbers(runs.Data)
	}
	if len(runs.Where("outcome", "lost").Rows) > 0 {
		p.Note = "A run is lost if its task had to run again."
	}
	v.cutRows(p, &runs.Data, limit)
	runs.annotate(p)
	first, held, hours := "job_id", []string{"cpus"}, "cpu_hours"
	if len(runs.Where("task_id", "").Rows) < len(runs.Rows) {
		first = "task_id"
	}
	if runs.Sum("gpus") != 0 {
		held, hours = []string{"gpus", "gpu_model"}, "rgu_hours"
	}
	columns := slices.Concat([]string{first, "outcome", "state"}, runs.Filled("range_tasks", "exit_code", "signal"),
		[]string{"start_time", "elapsed", "nodes"}, held, []string{hours})
	p.Empty = "No run has this outcome."
	p.Table = view.Tabulate(runs.Data, columns, func(row view.Row, column string, cell *view.Cell) {
		switch column {
		case first:
			v.linkJob(row, "job_id", cell)
		case "outcome":
			cell.Text, cell.Tone = inSentence(cell.Text), outcomeTones[cell.Text]
		}
	})
	v.sortable(p.Table, columns, v.query.Get("sort"))
	return err
}

// taskNumbers lists the tasks of some runs as sbatch takes them, so that they can be submitted again.
func taskNumbers(runs view.Data) []view.Sentence {
	const prefix = "task" // A host list needs one.
	var names []string
	for _, row := range runs.Rows {
		if task := row["task_id"].Text; task != "" {
			names = append(names, prefix+task)
		}
	}
	if names == nil {
		return nil
	}
	ranges := strings.NewReplacer(prefix, "", "[", "", "]", "").Replace(hostlist.Compress(names))
	return []view.Sentence{{Lead: "These tasks:", Text: "--array=" + ranges}}
}
