package query

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/columns"
)

// Runs is the runs of a frame that pass some filters and that a viewer may see. Every report and every view
// reads the table of runs through it. Its methods return changed copies.
type Runs struct {
	frame   *Frame
	viewer  Viewer
	filters Filters
	where   []string
	// whereOn has an entry for each condition of where that reads nothing but one dimension.
	whereOn []string
	joins   []Join
	// defined are columns that come before the declared ones.
	defined columns.Set
	// byModel divides a run with several GPU models among them.
	byModel bool
}

// Runs returns the frame's runs as a viewer may see them.
func (f *Frame) Runs(viewer Viewer, filters Filters) Runs {
	return Runs{frame: f, viewer: viewer, filters: filters}
}

// Where returns the runs that also meet some conditions, which may name columns as @name.
func (r Runs) Where(conditions ...string) Runs {
	r.where = slices.Concat(r.where, conditions)
	return r
}

// whereDimension is Where for a condition on one dimension, which a rollup can meet too.
func (r Runs) whereDimension(dimension, condition string) Runs {
	r.whereOn = append(slices.Clone(r.whereOn), dimension)
	return r.Where(condition)
}

// PerModel returns the runs such that one with several GPU models counts for each with the GPUs that it held
// of it, wherever runs are grouped or filtered by model.
func (r Runs) PerModel() Runs {
	r.byModel = true
	return r
}

// dividesModels reports whether PerModel has an effect on a selection.
func (r Runs) dividesModels(during Activity, by []string) bool {
	return r.byModel && during != Queued && (slices.Contains(by, "gpu_model") || r.filters.Values["gpu_model"] != nil)
}

func (r Runs) define(name, sql string) Runs {
	r.defined = slices.Concat(columns.Set{{Name: name, SQL: sql}}, r.defined)
	return r
}

// Activity says which runs belong to a period.
type Activity uint8

// The activities.
const (
	// Present runs waited or ran in the period.
	Present Activity = iota
	// Running runs ran in it, if only for no time.
	Running
	// Queued runs spent some of it in the queue. Their columns are those of that time.
	Queued
	// Started runs started in it.
	Started
	// Ever takes the runs of all time, and Stored also the rows that stand for no run.
	Ever
	Stored
)

// Selection is one flat SELECT on runs. Its SQL names columns as @name.
type Selection struct {
	During Activity
	// With defines aliases for Columns.
	With, Columns []string
	// By are the dimensions in use. By supervisor, a run comes once for each, with that one's part in @split.
	By      []string
	GroupBy []string
	OrderBy []string
	Limit   uint64
}

// Select returns a SELECT that defines and joins only what it uses.
func (r Runs) Select(s Selection) Clauses {
	conditions := r.frame.during(s.During)
	if r.frame.known != nil { // only a ledger with rollups is large enough for these to pay
		conditions = append(conditions, r.possibleLogins()...)
	}
	return r.selectFrom("runs AS r FINAL", conditions, s)
}

// selectFrom is Select on any table r that has the columns in use.
func (r Runs) selectFrom(table string, conditions []string, s Selection) Clauses {
	f := r.frame
	e := &expansion{frame: f, queued: s.During == Queued}
	e.resolved, e.joined = map[string]string{}, map[columns.Join]bool{}
	e.byModel = r.dividesModels(s.During, s.By)
	bySupervisor := slices.Contains(s.By, "supervisor")
	r = r.filtered(bySupervisor).define("visible", f.scope(r.viewer))
	if !r.viewer.Everything {
		r = r.Where("@visible")
	}
	e.defined = r.defined

	c := Clauses{From: table, Limit: s.Limit}
	c.Where, c.Columns = e.all(slices.Concat(conditions, r.where)), e.all(s.Columns)
	aliases := e.all(s.With)
	c.GroupBy, c.OrderBy = e.all(s.GroupBy), e.all(s.OrderBy)
	// A join is GLOBAL so that shards receive its table, and need not each ask the others for it.
	for _, join := range r.joins {
		c.Joins = append(c.Joins, Join{join.Kind, join.Table, e.expand(join.On)})
	}
	if e.joined[columns.JoinMeasurements] {
		f.joinsMeasurements = true
		c.Joins = append(c.Joins, Join{"GLOBAL LEFT", f.measurements().As("g"), e.expand("g.run_hash = @run_hash")})
	}
	if e.joined[columns.JoinPriorities] {
		c.Joins = append(c.Joins, Join{"GLOBAL ASOF LEFT", "priorities AS t",
			"t.cluster = r.cluster AND t.job_id = r.job_id AND t.at <= r.start_time"})
	}
	if e.joined[columns.JoinPeople] || bySupervisor {
		c.Joins = append(c.Joins, Join{"GLOBAL ASOF LEFT", "memberships AS m",
			e.expand("m.member_cluster = r.cluster AND m.login = r.user AND m.member_since <= @member_time")})
	}
	if e.joined[columns.JoinParents] {
		c.Joins = append(c.Joins, Join{"GLOBAL ASOF LEFT", "account_parents AS p",
			e.expand("p.tree_cluster = r.cluster AND p.child = r.account AND p.parent_since <= @member_time")})
	}
	if bySupervisor {
		c.Joins = append(c.Joins, Join{Kind: "ARRAY",
			Table: e.expand(everySupervisor + " AS supervised_by, " + everySplit + " AS supervised_part")})
	}
	if e.byModel {
		// A run with one model has empty arrays, and so keeps one row, in which model_gpus is 0.
		c.Joins = append(c.Joins, Join{Kind: "LEFT ARRAY",
			Table: e.expand("@part_models AS model_name, @part_gpus AS model_gpus, @part_rgu AS model_rgu")})
	}
	c.With = append(e.with, aliases...)
	return c
}

// A run that is nobody's belongs wholly to the empty supervisor.
const (
	everySupervisor = "if(empty(@splits), [''], @supervisors)"
	everySplit      = "if(empty(@splits), [1.], @splits)"
)

// SupervisorsAndSplits returns the SQL of two arrays: those whom a run belongs to, and each one's part.
func SupervisorsAndSplits() (supervisors, splits string) { return everySupervisor, everySplit }

// filtered turns the filters into conditions, and defines @split as the part of a run that counts.
func (r Runs) filtered(bySupervisor bool) Runs {
	if bySupervisor {
		r = r.define("split", "supervised_part")
	}
	for _, dimension := range columns.Dimensions.Names() {
		wanted := r.filters.Values[dimension]
		if dimension != "supervisor" || bySupervisor || wanted == nil {
			r = r.Where(r.frame.Match(dimension, "@"+dimension, wanted))
			continue
		}
		chosen := "ifNull(" + r.frame.Match(dimension, "nullIf(one, '')", wanted) + ", false)"
		r = r.Where("arrayExists(one -> "+chosen+", "+everySupervisor+")").
			define("split", "arraySum((one, part) -> part * "+chosen+", "+everySupervisor+", "+everySplit+")")
	}
	if r.filters.Listed {
		r = r.Where("@person IS NOT NULL")
	}
	return r
}

// isRun leaves out a job or a range of tasks that vanished from the queue. The scheduler has forgotten it,
// or its tasks have rows of their own.
const isRun = "NOT (r.vanished AND r.start_time = 0)"

// during returns the conditions for the runs of an activity.
func (f *Frame) during(activity Activity) []string {
	switch activity {
	case Stored:
		return nil
	case Ever:
		return []string{isRun}
	}
	f.readsPeriod = true
	// FINAL widens what the index on reach picks to all parts whose keys overlap it, which is most of history,
	// so whole months are ruled out first. That revives no superseded report: all of a run's share a month.
	const inMonths = "(r.submit_time >= @from OR has((SELECT groupUniqArray(toYYYYMM(submit_time)) FROM runs " +
		"WHERE reach >= @from AND submit_time < @from), toYYYYMM(r.submit_time)))"
	possible := []string{"r.submit_time < @to", "r.reach >= @from", cmp.Or(f.chosen, inMonths)}
	return append(possible, map[Activity][]string{
		Present: {"(@until > @from OR @member_time >= @from)", isRun},
		Running: {"@ran", "(@until > @from OR r.start_time >= @from)"},
		Queued:  {"@ran_to > @ran_from"},
		Started: {"r.start_time >= @from", "r.start_time < @to"},
	}[activity]...)
}

// measurements selects what monitoring saw of the runs that may have run in the period, with their run_hash.
func (f *Frame) measurements() Clauses {
	sinceFirst := fmt.Sprintf("r.submit_time >= (SELECT min(submit_time) FROM runs "+
		"WHERE reach >= %s AND submit_time < %s AND start_time != 0)", f.from, f.to)
	return Clauses{
		Columns: []string{"r.* EXCEPT (fetched_ms, revision)", Named(columns.Key.Pick("run_hash")[0].SQL, "run_hash")},
		From:    "measurements AS r FINAL",
		Where:   []string{"r.submit_time < " + f.to, cmp.Or(f.chosen, sinceFirst)},
	}
}
