package query

import (
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/schemas/sql"
)

// View is a view on runs. It is built by the same code as the reports, and reads no other view on runs.
type View struct {
	Name string
	// Parameters are those that a caller must give.
	Parameters []string
	// Help says what each row is.
	Help string

	build func(all Runs) Clauses
}

var (
	between  = []string{"from", "to"}
	byPeriod = []string{"from", "to", "every", "timezone"}
)

// RunViews are the views that the builder makes.
var RunViews = []View{
	{"jobs", nil, "Run.", func(all Runs) Clauses {
		return all.Select(Selection{During: Ever, Columns: References(columns.Job.Names()...)})
	}},
	{"ledger", nil, "Run, as it is stored, with `last_scrape`, `until`, `current_notes` and `elapsed`.", ledgerView},
	{"billing_mismatches", nil, "Run whose billing is not what the rates give, with the `cause`.", mismatchesView},
	{"usage", byPeriod, "Run and period in which it ran, with its hours there.", usageView},
	{"run_pieces", byPeriod, "Piece of a run, in one period or in several whole ones; five at most.", piecesView},
	{"job_series", between, "Run that waited or ran: the columns of `jobs`, and the part in the period.",
		func(all Runs) Clauses { return all.Select(Selection{Columns: runColumns(columns.Clipped.Names()...)}) }},
	{"measured", between, "Run that monitoring saw, with its `used_share`. It joins `job_series` on `run_hash`.",
		measuredView},
	{"efficiency", between, "Run that waited or ran, with [what it used](measured-use.md) and its `run_hash`.",
		func(all Runs) Clauses {
			return all.Select(Selection{Columns: References(
				append([]string{"cluster", "job_id", "submit_time", "run_hash"}, columns.Efficiency.Names()...)...)})
		}},
	{"periods", byPeriod, "Period, with `since`, `until` and `period_seconds`.",
		func(all Runs) Clauses { return all.frame.Periods() }},
	{"waits", byPeriod, "Run that started, with its `period`, `wait`, `held`, `size` and `size_class`.", waitsView},
	{"queued_between", between, "Run that was in the queue, with its `seconds` there and the `gpu_model` asked for.",
		func(all Runs) Clauses {
			return all.define("seconds", "(@ran_to - @ran_from) * @density").Select(Selection{During: Queued,
				Columns: runColumns("queued_time", "ran_from", "ran_to", "density", "seconds")})
		}},
	{"array_runs", between, "Run of an array or chain (`family`), marked `is_last`, `lost` and `redone`.",
		func(all Runs) Clauses {
			return all.InArrays().Select(Selection{Columns: runColumns("family", "is_last", "lost", "redone")})
		}},
	{"limits", between, "Cap and user, account or QOS.", func(all Runs) Clauses { return everything(all.Limits()) }},
	{"mean_capacity", byPeriod, "Period, cluster and GPU model, over the time that is covered.",
		func(all Runs) Clauses { return all.frame.MeanCapacity() }},
	{"group_shares", append(slices.Clone(byPeriod), "clusters"), "Period and group. `[]` stands for all clusters.",
		func(all Runs) Clauses { return everything(all.frame.GroupShares("{clusters:Array(String)}")) }},
	{"allocations", []string{"from", "to", "timezone", "accounts"},
		"Award that starts at `from` or later, as it stands at `to`. `[]` stands for all accounts.",
		func(all Runs) Clauses { return all.Allocations(awardsOfAccounts("start >= " + all.frame.from)) }},
	{"award_usage", append(slices.Clone(byPeriod), "accounts"), "Award and period.",
		func(all Runs) Clauses { return all.AwardUsage(awardsOfAccounts("end > " + all.frame.from)) }},
	{"fairshare", []string{"cluster", "at"}, "Association. An account's own row has an empty `user`.",
		func(all Runs) Clauses {
			const instants = "[parseDateTimeBestEffort({at:String}, 'UTC')]"
			return all.FairShare(FairShare{Cluster: "{cluster:String}", Instants: instants, Measure: "'billing'"})
		}},
	{"fairshare_history", []string{"cluster", "instants", "measure"}, "Association and instant (Unix seconds).",
		func(all Runs) Clauses {
			return all.FairShare(FairShare{
				Cluster: "{cluster:String}", Instants: "{instants:Array(UInt32)}", Measure: "{measure:String}",
			})
		}},
}

// Views returns the statements that create or replace every view: those on the small tables, then those on runs.
func Views(topology sql.Topology) ([]string, error) {
	statements, err := topology.Views()
	for _, view := range RunViews {
		f := view.frame()
		body := view.build(f.Runs(Viewer{Everything: true}, Filters{}))
		if slices.Contains(view.Parameters, "every") {
			body.Where = append(body.Where, everyIsKnown)
		}
		statements = append(statements, "CREATE OR REPLACE VIEW "+view.Name+" AS\n"+f.Query(body).SQL)
	}
	return statements, err
}

const everyIsKnown = "throwIf({every:String} NOT IN ('hour', 'day', 'week', 'month', 'quarter', 'year', 'all'), " +
	"'every must be hour, day, week, month, quarter, year or all') = 0"

// frame reads the view's parameters. A bound without an offset is in the view's time zone, or else in UTC.
func (v View) frame() *Frame {
	f := &Frame{statement: new(statement), zone: "'UTC'", divided: true}
	if slices.Contains(v.Parameters, "timezone") {
		f.zone = "{timezone:String}"
	}
	if !slices.Contains(v.Parameters, "from") {
		return f
	}
	bound := func(name string) string {
		return fmt.Sprintf("toTimeZone(parseDateTimeBestEffort({%s:String}, %s), 'UTC')", name, f.zone)
	}
	every := "'day'"
	if slices.Contains(v.Parameters, "every") {
		every = "{every:String}"
	}
	f.from, f.to = f.Define("period_from", bound("from")), f.Define("period_to", bound("to"))
	f.periods = viewCalendar{f.from, f.to, every, f.zone}
	f.slices = f.periods
	return f
}

func everything(table string) Clauses { return Clauses{Columns: []string{"*"}, From: table} }

// runColumns selects the columns of `jobs`, some more, and the run's key.
func runColumns(more ...string) []string {
	return References(slices.Concat(columns.Job.Names(), more, columns.Key.Names(), []string{"until", "ended"})...)
}

func awardsOfAccounts(condition string) string {
	return "(SELECT * FROM awards WHERE " + condition +
		" AND (empty({accounts:Array(String)}) OR hasAny(accounts, {accounts:Array(String)})))"
}

func ledgerView(all Runs) Clauses {
	derived := References("last_scrape", "until", "current_notes", "elapsed")
	return all.Select(Selection{During: Stored, Columns: append([]string{"r.*"}, derived...)})
}

// mismatchesView explains a run by an earlier one of the same job with the same billing, because Slurm keeps
// a job's first billing across a requeue.
func mismatchesView(all Runs) Clauses {
	const sameJob = "cluster, key_id, key_task, user, billing"
	noted := columns.Noted(schemas.NoteBillingMismatch)
	earliest := all.Where("r.key_id GLOBAL IN (SELECT key_id FROM runs AS r WHERE " + noted + ")").Select(Selection{
		During: Ever, Columns: []string{sameJob, "min(r.submit_time) AS submitted"}, GroupBy: groupByAll,
	})
	shown := []string{
		"cluster", "job_id", "user", "account", "partition", "submit_time", "start_time", "billing", "expected_billing",
		"gpu_hours",
	}
	mismatched := all.Where(noted).define("start_time", "r.start_time").Select(Selection{
		During: Ever, Columns: References(append(shown, "key_id", "key_task")...),
	})
	return Clauses{
		Columns: append(shown, "if(submitted > 0 AND submitted < submit_time, 'requeue', 'unexplained') AS cause"),
		From:    mismatched.As("m"),
		Joins:   []Join{{Kind: "LEFT", Table: earliest.As("earliest") + " USING (" + sameJob + ")"}},
	}
}

// usageMeasures are the hours of the view `usage`.
var usageMeasures = []string{
	"cpu_hours", "gpu_hours", "rgu_hours", "billed_rgu_hours", "unknown_gpu_hours", "unknown_billed_gpu_hours",
	"billing_hours", "overbilled_gpu_hours", "overbilled_rgu_hours",
}

var usageDimensions = []string{
	"cluster", "job_id", "account", "user", "group", "partition", "qos", "state", "gpu_model", "billed_by",
	"allocated_tres", "member_time",
}

func usageView(all Runs) Clauses {
	f := all.frame
	numbers := fmt.Sprintf("arrayJoin(range(%s, %s + 1)) AS period_number",
		f.periods.number("@ran_from"), f.periods.number("greatest(@ran_from, @ran_to - 1)"))
	ofRuns := append(References(append([]string{"ran_from", "ran_to", "density"}, usageDimensions...)...), numbers)
	selected := []string{"p.period AS period", JoinEach(usageDimensions, Identifier),
		overlap("ran_from", "ran_to", Unix("p.since"), Unix("p.until")) + " * density / 3600 AS hours"}
	for _, name := range usageMeasures {
		m, _ := columns.FindMeasure(name)
		ofRuns, selected = append(ofRuns, m.SQL+" AS rate_"+name), append(selected, "rate_"+name+" * hours AS "+name)
	}
	return Clauses{
		Columns: selected,
		From:    all.Select(Selection{During: Running, Columns: ofRuns}).As("r"),
		Joins:   []Join{{"INNER", f.Periods().As("p"), "p.period_number = r.period_number"}},
	}
}

func piecesView(all Runs) Clauses {
	held := []string{
		"cpus", "gpus", "rgu", "billed_gpus", "billed_rgu", "billing", "unknown_gpus", "run_hash", "density",
	}
	pieces := all.pieces(Selection{During: Running, Columns: References(slices.Concat(usageDimensions, held)...)})
	pieces.Columns = append(pieces.Columns, "piece_to - piece_from AS piece_seconds",
		"piece_seconds * density AS seconds")
	return pieces
}

func measuredView(all Runs) Clauses {
	seen := all.define("gpu_utilization", "r.gpu_utilization")
	return seen.selectFrom(all.frame.measurements().As("r"), nil,
		Selection{Columns: append([]string{"r.*"}, References("used_share")...)})
}

func waitsView(all Runs) Clauses {
	started := all.define("period", "@start_period").define("backfilled", "@known_backfilled")
	return started.Select(Selection{During: Started, Columns: runColumns(append(columns.Waiting.Names(), "period")...)})
}
