package web

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// mostFairSharePoints is low because each point of a history is worked out for the whole cluster.
const mostFairSharePoints = 45

// noFactor explains each reason that the report gives for an unknown factor.
var noFactor = map[string]string{
	"some_accounts_only": "The ledger has only some of this cluster's accounts, so nobody's share of it is known.",
	"no_shares": "The cluster's shares are not known. The scraper takes them from sacctmgr, " +
		"and “sluice rates add” from a file.",
	"some_associations_only": "Slurm shows sluice only some of the associations, as it does under PrivateData=users.",
	"priority_basic":         "The cluster runs priority/basic, which has no fair share.",
	"no_association":         "The scheduler gives no share here.",
	"hidden_runs":            "This share also depends on jobs that you may not see.",
	"usage_unknown":          "The billing of the cluster's jobs is not known.",
}

// fairShare adds a panel that the browser fetches after the page, since it draws on
// all of a cluster's history. It is of the page's busiest cluster: for each account,
// or with byUser for each association of a login.
func (v *pageRequest) fairShare(b breakdowns, byUser bool) {
	// An account's row draws on all its members' jobs, so a scoped viewer gets the rows of logins instead.
	// Those cannot be filtered by group.
	if byUser = byUser || !v.viewer.Everything; byUser && v.query.Has("group") {
		return
	}
	v.panel("Fair share", half, func(p *view.Panel) error {
		clusters, err := b.by(v, "cluster")
		if err != nil || len(clusters.Rows) == 0 {
			return cmp.Or(err, errOmit)
		}
		holdings, err := v.holdings()
		cluster := busiest(clusters.Data, holdings.Sharing)
		if p.Empty = noFactor["no_shares"]; err != nil || cluster == "" {
			return err
		}
		values := with(only(v.filters, parameterNames(report.FairShareHistory.Parameters)...), "cluster", cluster)
		if !byUser {
			values = with(only(values, "cluster", "from", "to", "timezone"), "by", "account")
			values["account"], err = v.accountsOn(b)
		}
		p.Deferred = address("fairshare", values)
		return err
	})
}

// fairShareParameters are the report's, less those that the page chooses.
var fairShareParameters = slices.DeleteFunc(parameterNames(report.FairShareHistory.Parameters),
	func(name string) bool { return name == "every" || name == "measure" || name == "fields" })

func showFairShare(v *pageRequest) error {
	if err := v.readPeriod(); err != nil {
		return err
	}
	v.page.Title, v.page.Controls.Switches = "Fair share", []choices{v.periodChoices()}
	v.panel(strings.TrimSuffix("Fair share on "+v.query.Get("cluster"), " on "), half, func(p *view.Panel) error {
		every := steps[v.period.step(0, mostFairSharePoints)].every
		values := with(v.query, "from", v.filters.Get("from"), "to", v.filters.Get("to"), "every", every)
		byAccount := strings.EqualFold(v.query.Get("by"), "account")
		if values.Set("fields", "at,account,user,partition,factor,reason"); byAccount {
			values.Set("fields", "at,account,usage_ratio,reason")
		}
		history, err := v.read(report.FairShareHistory, values)
		history.annotate(p)
		if p.Empty = "No share is known in this period."; err != nil || len(history.Rows) == 0 {
			return err
		}
		timeline, err := v.timeline(values, every)
		if err != nil {
			return err
		}
		c := fairShareChart(timeline, history.Data, !byAccount)
		if len(c.Lines) == 0 {
			p.Empty = cmp.Or(noFactor[history.Rows[len(history.Rows)-1]["reason"].Text], p.Empty)
			return nil
		}
		p.Chart, err = c.HTML()
		return err
	})
	return nil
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

// fairShareChart draws each association's figure at the end of each period.
func fairShareChart(timeline view.Timeline, history view.Data, byUser bool) chart.Chart {
	unit, column := "Recent use, as a multiple of the account's share", "usage_ratio"
	if byUser {
		unit, column = "Fair-share factor: 1 goes first in the queue", "factor"
	}
	for _, period := range timeline.Periods.Rows {
		period["period"] = period["until"]
	}
	for _, row := range history.Rows {
		row["period"] = row["at"]
	}
	c := timeline.Chart(unit)
	for i, period := range timeline.Periods.Rows {
		c.Periods[i].Label = "At " + view.Instant(period.Time("until"))
	}
	for _, holder := range history.Split("account", "user", "partition") {
		first := holder.Rows[0]
		name := joinNonEmpty(" · ", first["user"].Text, first["account"].Text, first["partition"].Text)
		c.Lines = append(c.Lines, nonEmpty(timeline.WhereCovered(name, holder, column))...)
		if len(c.Lines) > chart.Colours {
			c.Lines, c.Unit = c.Lines[:chart.Colours], c.Unit+". The CSV has more than these"
			break
		}
	}
	if !byUser {
		c.Levels = []chart.Series{{Name: "Its share", Values: slices.Repeat([]float64{1}, len(c.Periods))}}
	}
	return c
}
