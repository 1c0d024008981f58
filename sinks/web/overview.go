package web

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// breakdowns gives the parts of the overview report, which reads the runs once for all of them.
type breakdowns shared

func (v *pageRequest) breakdowns() breakdowns {
	return breakdowns(v.share(report.Overview, "every", v.period.every, "measure", v.unit.hours,
		"top", v.query.Get("top"), "with", v.unit.mean))
}

// by returns one part, as the usage report would give it, and with that report as its source.
func (b breakdowns) by(v *pageRequest, dimension string) (answer, error) {
	all, err := b()
	if err != nil {
		return answer{}, err
	}
	var part answer
	part.Columns = slices.DeleteFunc(append([]string{dimension}, all.Columns...), func(column string) bool {
		return slices.Contains([]string{"chart", "period", "name", v.unit.mean}, column)
	})
	for _, row := range all.Where("chart", dimension).Rows {
		row = maps.Clone(row)
		row[dimension] = row["name"]
		part.Rows = append(part.Rows, row)
	}
	same := with(v.filters, "by", dimension, "fields", "jobs,"+v.unit.hours, "sort", "-"+v.unit.hours)
	if dimension == "cluster" || dimension == "gpu_model" {
		same = with(same, "every", v.period.every, "sort", "")
	}
	part.sources = sources(report.Usage, same)
	return part, nil
}

// headlineOf takes the headline from the rows by state, since each run has one state.
func (v *pageRequest) headlineOf(b breakdowns, queue shared) {
	v.headline(func() (answer, error) {
		all, err := b()
		all.Data = all.Where("chart", "state")
		return all, err
	}, queue)
}

func (v *pageRequest) overTime(b breakdowns, dimension string) {
	v.panel(v.unit.title()+" by "+inSentence(dimension), half, func(p *view.Panel) error {
		a, err := b.by(v, dimension)
		if err != nil {
			return err
		}
		return v.stackedUsage(p, a, dimension)
	})
}

// leaders ranks accounts or users, and links to all of them.
func (v *pageRequest) leaders(b breakdowns, title, dimension string) {
	v.panel(title, half, func(p *view.Panel) error {
		a, err := b.by(v, dimension)
		if err == nil && len(a.Rows) > 0 {
			plural := dimension + "s"
			p.More = []view.Link{{Text: "All " + plural, URL: address(plural, with(v.query, "top", ""))}}
			v.ranking(p, a, v.unit.hours)
		}
		return err
	})
}

func (v *pageRequest) states(b breakdowns) {
	v.panel("Jobs by state", half, func(p *view.Panel) error {
		a, err := b.by(v, "state")
		a.LargestFirst("jobs")
		v.ranking(p, a, "jobs")
		return err
	})
}

func showOverview(v *pageRequest) error {
	v.period.charted = true
	if err := v.readPeriod(); err != nil {
		return err
	}
	b := v.breakdowns()
	v.headlineOf(b, nil)
	v.ownAwards()
	v.overTime(b, "cluster")
	v.overTime(b, "gpu_model")
	v.leaders(b, "Top accounts", "account")
	v.leaders(b, "Top users", "user")
	v.states(b)
	if !v.viewer.Everything {
		v.fairShare(b, true)
	}
	v.panel("How fresh each cluster is", half, func(p *view.Panel) error {
		clusters, err := v.Reader.Freshness(v.ctx)
		p.Table = v.freshnessTable(clusters)
		p.Empty = "The ledger is empty. Load jobs with “sluice import FILE”, or scrape a cluster with “sluice run”."
		return err
	})
	return nil
}

func (v *pageRequest) freshnessTable(clusters []report.Freshness) *view.Table {
	if len(clusters) == 0 {
		return nil
	}
	ago := func(t time.Time) view.Cell {
		if t.IsZero() {
			return view.Cell{Text: view.Absent, Tone: view.Faint}
		}
		return view.Cell{Text: table.Duration(max(time.Since(t), 0)) + " ago", Hint: table.Instant(t)}
	}
	shown := &view.Table{Columns: []view.Column{
		{Title: "Cluster"}, {Title: "Latest job"}, {Title: "Last scrape"}, {Title: "State"},
	}}
	for _, c := range clusters {
		state := view.Cell{Text: "current", Tone: view.Good}
		switch {
		case c.Failing:
			state = view.Cell{Text: "scrapes fail", Tone: view.Bad}
		case c.SucceededMs == 0:
			state = view.Cell{Text: "from files", Tone: view.Faint}
		case c.Overdue(time.Now()):
			state = view.Cell{Text: "behind", Tone: view.Warn}
		}
		shown.Rows = append(shown.Rows, []view.Cell{
			{Text: c.Cluster, Link: v.nameLink("cluster", report.Literal(c.Cluster))},
			ago(c.Newest), ago(c.Succeeded()), state,
		})
	}
	return shown
}
