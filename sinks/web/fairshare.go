package web

import (
	"cmp"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// mostFairSharePoints is low because each point of a history is worked out for the whole cluster.
const mostFairSharePoints = 45

const fairShareFields = "at,account,user,partition,share,factor,usage_ratio,recovered_at,reason," +
	"deciding_account,account_usage_ratio,account_recovered_at"

// fairShare adds a panel that the browser fetches after the page, since it draws on all of a cluster's history.
// It is of the page's busiest cluster: for each account, or with byUser for each association of a login.
func (v *pageRequest) fairShare(b breakdowns, byUser bool) {
	// An account's row draws on all its members' jobs, so a scoped viewer gets the rows of logins instead.
	// Those cannot be filtered by group.
	if byUser = byUser || !v.viewer.Everything; byUser && v.query.Has("group") {
		return
	}
	v.panel("Fair share", half, func(p *view.Panel) error {
		clusters, err := b.by(v, "cluster")
		if err != nil {
			return err
		}
		holdings, err := v.holdings()
		if err != nil || len(holdings.Sharing) == 0 {
			return cmp.Or(err, errOmit)
		}
		cluster := busiest(clusters.Data, holdings.Sharing)
		if cluster == "" && len(clusters.Rows) > 0 {
			p.Empty = noFactor["no_shares"]
			return nil
		}
		values := with(only(v.filters, parameterNames(report.FairShareHistory.Parameters)...), "cluster", cluster)
		if !byUser {
			values = with(only(values, "cluster", "from", "to", "timezone"), "by", "account")
			values["account"], err = v.accountsOn(b)
		}
		if cluster == "" && !v.query.Has("user") && !v.query.Has("person") { // A user who ran nothing may be waiting.
			return cmp.Or(err, errOmit)
		}
		p.Deferred = address("fairshare", values)
		return err
	})
}

// busiest returns the cluster, among some, that ran most jobs by the rows of usage, or "".
func busiest(usage view.Data, among []string) (name string) {
	most := 0.0
	for _, cluster := range among {
		if jobs := usage.Where("cluster", cluster).Sum("jobs"); jobs > most || jobs == most && cluster < name {
			name, most = cluster, jobs
		}
	}
	return name
}

// fairShareParameters are the report's, less those that the page chooses.
var fairShareParameters = slices.DeleteFunc(parameterNames(report.FairShareHistory.Parameters, "last"),
	func(name string) bool { return name == "every" || name == "measure" || name == "fields" })

func showFairShare(v *pageRequest) error {
	v.page.Title = "Fair share"
	holdings, err := v.holdings()
	if err != nil {
		return err
	}
	clusters := slices.Sorted(slices.Values(holdings.Sharing))
	if !v.query.Has("cluster") && len(clusters) > 0 {
		v.query = with(v.query, "cluster", clusters[0])
	}
	var otherClusters []view.Link
	for _, name := range clusters {
		link := view.Link{Text: name, URL: v.selfLink("cluster", name), Current: name == v.query.Get("cluster")}
		if v.page.Tabs = append(v.page.Tabs, link); !link.Current {
			otherClusters = append(otherClusters, view.Link{Text: "On " + name, URL: link.URL})
		}
	}
	if err := v.readPeriod(); err != nil {
		return err
	}
	every := steps[v.period.step(0, mostFairSharePoints)].every
	byAccount := strings.EqualFold(v.query.Get("by"), "account")
	values := with(v.query, "from", v.filters.Get("from"), "to", v.filters.Get("to"), "last", "", "every", every,
		"fields", fairShareFields)
	history := shared(sync.OnceValues(func() (answer, error) { return v.read(report.FairShareHistory, values) }))
	v.explainIfEmpty(report.FairShareHistory, values, history)
	v.panel(joinNonEmpty(" on ", "Fair share", v.query.Get("cluster")), half, func(p *view.Panel) error {
		a, err := history()
		if p.Empty = noFactor["no_shares"]; clusters != nil {
			p.Empty, p.More = "No share is known in this period.", otherClusters
		}
		if a.annotate(p); err != nil || len(a.Rows) == 0 {
			return err
		}
		timeline, err := v.timeline(values, every)
		if err != nil {
			return err
		}
		return plotFairShare(p, timeline, a.Data, byAccount)
	})
	v.panel("At the end of the period", wide, func(p *view.Panel) error {
		a, err := history()
		if err != nil || len(a.Rows) == 0 {
			return errOmit // The first panel says why.
		}
		v.tabulateStandings(p, latest(a.Data), byAccount)
		return nil
	})
	return nil
}

// latest returns the rows of a history's last instant, the worst first.
func latest(history view.Data) view.Data {
	last := slices.MaxFunc(history.Rows, func(a, b view.Row) int { return a.Time("at").Compare(b.Time("at")) })
	now := history.Where("at", last["at"].Text)
	worstFirst(now.Rows)
	return now
}

func (v *pageRequest) tabulateStandings(p *view.Panel, now view.Data, byAccount bool) {
	if len(now.Rows) > listRows {
		now.Rows, p.Note = now.Rows[:listRows], "These are the furthest over their share. The CSV above has all."
	}
	columns := slices.Concat([]string{"user", "account"}, now.Filled("partition"),
		[]string{"factor", "usage_ratio", "recovered_at", "account_usage_ratio", "account_recovered_at"})
	if byAccount {
		columns = []string{"account", "share", "usage_ratio", "recovered_at"}
	}
	p.Table = view.Tabulate(now, columns, func(row view.Row, column string, cell *view.Cell) {
		prefix, isDate := strings.CutSuffix(column, "recovered_at")
		switch over := row.Number(strings.TrimSuffix(prefix, "usage_ratio")+"usage_ratio") > 1; {
		case isDate && over:
			cell.Text = cmp.Or(standingIn(row, "", prefix, "").recovery, "never")
		case isDate:
			*cell = view.Cell{Text: view.Absent, Tone: view.Faint}
		case over:
			cell.Tone = view.Warn
		case column == "user" || column == "account":
			v.linkName(row, column, cell)
		}
	})
	p.Table.Emphasize(slices.Index(columns, "usage_ratio"))
}

// plotFairShare draws each association's figure at the end of each period, and says where the worst stand.
func plotFairShare(p *view.Panel, timeline view.Timeline, history view.Data, byAccount bool) error {
	const mostSentences = 3
	now := latest(history)
	unit, column := "Fair-share factor: 1 goes first in the queue", "factor"
	if byAccount {
		unit, column = "Recent use, as a multiple of the account's share", "usage_ratio"
	}
	for _, period := range timeline.Periods.Rows {
		period["period"] = period["until"]
	}
	c := timeline.Chart(unit)
	for i, period := range timeline.Periods.Rows {
		c.Periods[i].Label = "At " + view.Instant(period.Time("until"))
	}
	for _, holder := range inOrderOf(now, history) {
		first := holder.Rows[0]
		name := joinNonEmpty(" · ", first["user"].Text, first["account"].Text, first["partition"].Text)
		c.Lines = append(c.Lines, nonEmpty(timeline.WhereCovered(name, holder, column))...)
		if len(c.Lines) > chart.Colours {
			c.Lines, c.Unit = c.Lines[:chart.Colours], c.Unit+". The CSV has more than these"
			break
		}
	}
	if len(c.Lines) == 0 && now.Rows[0]["reason"].Text != "" {
		p.Empty = noFactor[now.Rows[0]["reason"].Text]
		return nil
	}
	for _, row := range now.Rows[:min(len(now.Rows), mostSentences)] {
		p.Summary = append(p.Summary, describePriority(row))
	}
	if byAccount {
		c.Levels = []chart.Series{{Name: "Its share", Values: slices.Repeat([]float64{1}, len(c.Periods))}}
	}
	return p.Plot(c)
}

// inOrderOf returns the history of each association of some rows, with its instants as periods.
func inOrderOf(now, history view.Data) []view.Data {
	all := history.Keeping("at", "account", "user", "partition", "factor", "usage_ratio")
	for _, row := range all.Rows {
		row["period"] = row["at"]
	}
	all.Rows = slices.Concat(now.Rows, all.Rows) // These have no period, so they only set the order.
	return all.Split("account", "user", "partition")
}
