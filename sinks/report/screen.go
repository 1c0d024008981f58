package report

import (
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// screenPlan says what matters most in a report's table. A report needs none: it then loses columns from the right.
type screenPlan struct {
	// first names the columns that a narrow terminal keeps longest, after those that the user named.
	first string
	// bar names the column that gets bars, unless the rows are sorted by another figure, and whole that of a full bar.
	bar, whole string
	// amountsAdd says that hours, years and money add up over the rows. countsAdd says so of counts, means and
	// durations, in a single period and unless a run is in the row of each of its supervisors.
	amountsAdd, countsAdd bool
}

var screenPlans = map[string]screenPlan{
	"usage": {
		first: "rgu_hours gpu_hours jobs cpu_hours wasted_rgu_hours billed_rgu_hours", bar: "rgu_hours",
		amountsAdd: true, countsAdd: true,
	},
	"unlisted": {first: "cluster user rgu_hours gpu_hours", bar: "rgu_hours", amountsAdd: true, countsAdd: true},
	"jobs": {
		first:      "job_id cluster user state start_time elapsed gpus rgu_hours name account gpu_model cpus partition",
		amountsAdd: true,
	},
	"arrays": {
		first: "array_job_id task_id cluster user state tasks completed failed name rgu_hours " +
			"cpu_hours submit_time",
		amountsAdd: true, countsAdd: true,
	},
	"array-runs": {first: "array_job_id task_id job_id outcome state exit_code signal elapsed", amountsAdd: true},
	"queue":      {first: "mean_gpus queued_gpus running_jobs queued_jobs", bar: "queued_gpus", countsAdd: true},
	"waits":      {first: "wait_p50 wait_p90 jobs wait_max", bar: "wait_p90"},
	"utilization": {
		first: "cluster gpu_utilization mean_gpus capacity_gpus reason cpu_utilization idle_gpus down_gpus " +
			"covered_share rgu_utilization reserved_gpus",
		bar: "gpu_utilization",
	},
	"demand": {first: "cluster gpu_model capacity_gpus needed_gpus mean_gpus queued_gpus full_hours"},
	"allocations": {
		first: "award cluster resource awarded_years used_years awarded_cost used_cost supervised_years pace " +
			"runs_out left_years left_cost end projected_years projected_cost projected_runs_out",
		bar: "used_years", whole: "awarded_years",
	},
	"burn-down": {
		first: "award period resource cluster used_years left_years used_cost left_cost steady_left_years",
		bar:   "left_years", whole: "awarded_years",
	},
	"awards":            {first: "award cluster resource awarded_years awarded_cost start end"},
	"fairshare":         {first: "account user factor usage_share share reason recovered_at level_fs", bar: "factor"},
	"fairshare-history": {first: "at account user factor usage_share share reason", bar: "factor"},
	"groups": {
		first: "group scaled_cpu_hours usage_share share mean_cpus contributed_cores", bar: "usage_share",
		amountsAdd: true,
	},
	"limits":          {first: "cluster policy user account capped cap peak breaches per seconds_at_cap"},
	"invoices":        {bar: "amount", amountsAdd: true},
	"invoice-lines":   {first: "invoice payer amount description quantity price", amountsAdd: true},
	"history":         {first: "change kind undone source at cluster"},
	"rejects":         {first: "cluster source line reason"},
	"gpu-billing":     {first: "cluster since partition gpu_type billing until"},
	"billing-weights": {first: "cluster since partition tres weight until"},
	"status":          {first: "cluster runs last_scrape scrape_error backlog rejects unknown_runs repricing"},
}

// cutColumns hold texts of any length, whose start says enough.
var cutColumns = []string{"name", "command", "comment", "work_dir", "nodes", "record"}

// ownerColumns are those by which usage is divided among those who answer for it.
var ownerColumns = []string{"account", "payer", "person", "supervisor"}

// ScreenOf says how to show one of sluice's tables that is no report, given its columns and those that the user
// named. Its amounts add up if its rows are those of accounts or people.
func ScreenOf(names, asked []string) table.Screen {
	adds := slices.ContainsFunc(names, func(name string) bool { return slices.Contains(ownerColumns, name) })
	screen := table.Screen{Looks: map[string]table.Look{}}
	for i, name := range names {
		look := lookOf(name, UnitOf(name))
		look.Rank, look.Asked, look.Sums = i, slices.Contains(asked, name), adds && isAmount(name, look.Unit)
		if figure, found := strings.CutSuffix(name, "_before"); found {
			look.Twin = figure + "_after"
		} else if figure, found := strings.CutSuffix(name, "_after"); found {
			look.Twin = figure + "_before"
		}
		screen.Looks[name] = look
	}
	return screen
}

func lookOf(name string, unit columns.Unit) table.Look {
	isLabel := unit == columns.Text || unit == columns.List
	return table.Look{
		Unit: unit, NullIsUnknown: NullIsUnknown(name) && !isLabel && !strings.HasSuffix(name, changeSuffix),
		Gap: IsGap(name), Cut: slices.Contains(cutColumns, name), Paths: name == "source",
		Exact: strings.HasSuffix(name, "weight") || name == "billing",
	}
}

func isAmount(name string, unit columns.Unit) bool {
	return (unit == columns.Hours || unit == columns.Years || unit == columns.Money) && name != "hourly_cost"
}

// Screen says how to show the answer to some parameters, which has some columns and its times in a zone.
func (r *Report) Screen(values url.Values, names []string, zone string) table.Screen {
	q, plan := newRequest(nil, r, values, Viewer{}), screenPlans[r.Name]
	keys := q.words("by")
	if by, _ := r.Parameter("by"); by.Type != TypeList {
		keys = nil
	} else if keys == nil {
		keys = q.list("by")
	}
	divided, sorted := q.text("every") != "", columnName(strings.TrimPrefix(q.text("sort"), "-"))
	if divided {
		keys = append(keys, "period")
	}
	asked := slices.Concat(keys, []string{sorted}, q.chosenFields(nil))
	order := slices.Concat(asked, strings.Fields(plan.first), names)
	countsAdd := plan.countsAdd && !divided && !slices.Contains(keys, "supervisor")

	screen := table.Screen{Looks: map[string]table.Look{}, Zone: zone, Limit: int(q.count("limit"))}
	for _, name := range names {
		// The earlier value and the change of a figure go with the figure.
		figure := strings.TrimSuffix(strings.TrimPrefix(name, previousPrefix), changeSuffix)
		if _, found := r.Columns.Find(figure); !found {
			figure = name
		}
		declared, _ := r.Columns.Find(figure)
		look := lookOf(name, shownUnit(name, declared))
		look.Rank, look.Asked = slices.Index(order, figure), slices.Contains(asked, figure)
		look.Key, look.Implied = slices.Contains(keys, name) && name != "period", name == "period" && !divided
		look.Gap = look.Gap || strings.HasPrefix(figure, "unmeasured_")
		look.LeftOut = gapsOf(name, figure, declared.LeftOut)
		measure, _ := columns.FindMeasure(figure)
		isCount := look.Unit == columns.Count || look.Unit == columns.Seconds || measure.Kind == columns.Mean
		look.Sums = plan.amountsAdd && isAmount(name, look.Unit) || countsAdd && isCount && look.Unit != columns.Share
		if name == sorted && (look.Sums || look.Unit == columns.Share) && plan.bar != "" && plan.whole == "" {
			plan.bar = name
		}
		if r == Limits && (name == "cap" || name == "peak") {
			look.UnitColumn = "capped"
		}
		if name == sorted {
			look.Rank = slices.Index(order, name)
		}
		screen.Looks[name] = look
	}
	if screen.Bar, screen.BarWhole = plan.bar, plan.whole; r == Snapshots {
		screen.Zone = "" // `rates remove` takes a snapshot's exact time.
	}
	if _, found := screen.Looks[plan.whole]; plan.whole != "" && !found {
		screen.Bar = ""
	} else if plan.bar != "" && !slices.Contains(names, plan.bar) { // The first figure that was asked for stands in.
		if i := slices.IndexFunc(names, func(name string) bool { return screen.Looks[name].Sums }); i >= 0 {
			screen.Bar = names[i]
		}
	}
	return screen
}

func shownUnit(name string, declared columns.Column) columns.Unit {
	switch {
	case name == "factor": // as sshare shows it
		return columns.Number
	case name != declared.Name || name == "pace":
		return UnitOf(name)
	}
	return declared.Unit
}

// gapsOf returns the columns that say what a figure, its earlier value or its change leaves out.
func gapsOf(name, figure string, leftOut []string) (gaps []string) {
	for _, gap := range leftOut {
		if name != previousPrefix+figure {
			gaps = append(gaps, gap)
		}
		if name != figure {
			gaps = append(gaps, previousPrefix+gap)
		}
	}
	return gaps
}

// taskParts are the columns from which the name of an array's task is made.
var taskParts = []string{"array_job_id", "task_id", "range_tasks"}

// NameTasks prepares a question for a person, to whom a task of an array is 7_2 and not its raw id. It returns the
// parameters to ask with, and what to make of their answer. It changes no question that names one of taskParts.
func NameTasks(r *Report, values url.Values) (url.Values, func(*table.Table) *table.Table) {
	shown := newRequest(nil, r, values, Viewer{}).chosenFields([]string{"job_id"})
	if r != Jobs || !slices.Contains(shown, "job_id") ||
		slices.ContainsFunc(shown, func(name string) bool { return slices.Contains(taskParts, name) }) {
		return values, func(rows *table.Table) *table.Table { return rows }
	}
	values = maps.Clone(values)
	values["with"] = slices.Concat(values["with"], taskParts)
	return values, withTaskNames
}

// withTaskNames takes a table whose last columns are taskParts.
func withTaskNames(rows *table.Table) *table.Table {
	id, kept := slices.Index(rows.Columns, "job_id"), len(rows.Columns)-len(taskParts)
	return &table.Table{Columns: rows.Columns[:kept], Rows: func(yield func([]table.Cell, error) bool) {
		for row, err := range rows.Rows {
			if err != nil {
				yield(nil, err)
				return
			}
			switch array, task, waiting := row[kept].Text, row[kept+1].Text, row[kept+2].Text; {
			case array != "" && task != "":
				row[id] = table.Text(array + "_" + task)
			case array != "" && waiting != "":
				row[id] = table.Text(array + "_[" + waiting + " tasks]")
			}
			if !yield(row[:kept], nil) {
				return
			}
		}
	}}
}
