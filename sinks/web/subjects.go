package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// subject is a dimension with a page that lists its values, and one for each value.
type subject struct {
	dimension, plural, section string
}

var subjects = []subject{
	{"account", "accounts", "Accounts"}, {"group", "groups", "Accounts"},
	{"user", "users", "Users"}, {"person", "people", "Users"}, {"supervisor", "supervisors", "Users"},
	{"cluster", "clusters", "Clusters"},
}

func (s subject) showAll(v *pageRequest) error {
	v.page.Title = view.Title(s.plural)
	if err := v.readPeriod(); err != nil {
		return err
	}
	limit, err := v.rowLimit()
	if err != nil {
		return err
	}
	v.page.Tabs = s.siblings(v)
	sort := cmp.Or(v.query.Get("sort"), "-"+v.unit.hours)
	extra := v.query["with"]
	if v.unit == costUnit {
		extra = append([]string{"cost"}, extra...)
	}
	usage := v.share(report.Usage, "by", s.dimension, "sort", sort, "limit", strconv.Itoa(limit+1),
		"fields", strings.Join(v.query["fields"], ","), "with", strings.Join(extra, ","))
	v.explainIfEmpty(report.Usage, v.filters, usage)
	v.panel("Usage by "+s.dimension, wide, func(p *view.Panel) error {
		a, err := usage()
		if s.dimension == "supervisor" && !v.viewer.Everything {
			p.Note = "Of any other supervisor, you see only their part of the jobs that you may see, never their total."
		}
		v.cutRows(p, &a.Data, limit)
		columns := v.ranking(p, a, v.unit.hours)
		v.sortable(p.Table, columns, sort)
		return err
	})
	if s.dimension == "cluster" {
		v.panel("In use against capacity", wide, v.utilizationByCluster)
	}
	return nil
}

// siblings links to the other lists of the menu's entry.
func (s subject) siblings(v *pageRequest) (tabs []view.Link) {
	if s.dimension == "cluster" {
		return nil
	}
	for _, sibling := range subjects {
		if sibling.section == s.section {
			tabs = append(tabs, view.Link{
				Text: view.Title(sibling.plural), URL: address(sibling.plural, with(v.query, "sort", "")),
				Current: sibling == s,
			})
		}
	}
	fairShare := only(v.query, "from", "to", "last", "timezone")
	if s.section == "Accounts" && v.viewer.Everything {
		fairShare.Set("by", "account")
	}
	return append(tabs, view.Link{Text: "Fair share", URL: address("fairshare", fairShare)})
}

func (s subject) showOne(v *pageRequest) error {
	if !v.query.Has(s.dimension) {
		return s.showAll(v)
	}
	v.page.Kind, v.page.Live, v.period.charted = s.dimension, true, true
	v.page.Title = view.Name(s.dimension, strings.Join(v.query[s.dimension], ", "))
	if s.dimension == "supervisor" && v.otherSupervisors() != "" {
		v.page.Title += partMark
	}
	if err := v.readPeriod(); err != nil {
		return err
	}
	b, queue := v.breakdowns(), v.queue(s.dimension == "cluster")
	v.headlineOf(b, queue)
	v.overTime(b, "gpu_model")
	switch s.dimension {
	case "cluster":
		v.top(v.utilizationFigures)
		v.panel("In use against capacity", half, v.capacity)
		v.inUseAndQueued(queue)
		v.queuedByModel(b, queue)
		v.slowPanel("Demand by GPU model", v.demand)
		v.panel("Waits", wide, v.waits)
		v.slowPanel("Limits", v.limits)
		v.leaders(b, "Top accounts", "account")
		v.leaders(b, "Top users", "user")
	case "user", "person":
		v.inUseAndQueued(queue)
		v.fairShare(b, true)
		v.panel("Used against wasted", half, v.waste)
		v.leaders(b, "Accounts", "account")
		v.states(b)
	default:
		v.inUseAndQueued(queue)
		v.awardsOn(b, "Awards", wide, "awards")
		v.groupShare(s.dimension)
		v.awardsOn(b, burnDownTitle, half, "burn-down")
		v.fairShare(b, false)
		v.leaders(b, "Members", "user")
		v.panel("Used against wasted", half, v.waste)
	}
	v.latestJobs()
	return nil
}
