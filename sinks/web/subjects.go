package web

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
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

// A list shows listRows rows, and at most mostListRows on request.
const listRows, mostListRows = 100, 5000

func (s subject) showAll(v *pageRequest) error {
	v.page.Title = view.Title(s.plural)
	for _, sibling := range subjects {
		if sibling.section == s.section && s.dimension != "cluster" {
			v.page.Tabs = append(v.page.Tabs, view.Link{
				Text: view.Title(sibling.plural), URL: address(sibling.plural, with(v.query, "sort", "")),
				Current: sibling == s,
			})
		}
	}
	if err := v.readPeriod(); err != nil {
		return err
	}
	limit, err := strconv.Atoi(cmp.Or(v.query.Get("limit"), strconv.Itoa(listRows)))
	if err != nil || limit < 1 || limit > mostListRows {
		return api.BadRequest("limit: a page has 1 to %d rows; its CSV has all", mostListRows)
	}
	v.panel("Usage by "+s.dimension, wide, func(p *view.Panel) error {
		sort := cmp.Or(v.query.Get("sort"), "-"+v.unit.hours)
		a, err := v.ask(report.Usage, "by", s.dimension, "sort", sort, "limit", strconv.Itoa(limit+1))
		if len(a.Rows) > limit {
			a.Rows, p.Note = a.Rows[:limit], "These are the first "+strconv.Itoa(limit)+". The CSV has all."
			if limit < mostListRows {
				more := strconv.Itoa(min(10*limit, mostListRows))
				p.More = []view.Link{{Text: "Show more", URL: v.selfLink("limit", more)}}
			}
		}
		columns := v.ranking(p, a, v.unit.hours)
		v.sortable(p.Table, columns, sort)
		return err
	})
	return nil
}

func (s subject) showOne(v *pageRequest) error {
	if !v.query.Has(s.dimension) {
		return s.showAll(v)
	}
	v.page.Kind, v.page.Live = s.dimension, true
	v.page.Title = view.Name(s.dimension, strings.Join(v.query[s.dimension], ", "))
	if err := v.readPeriod(); err != nil {
		return err
	}
	v.page.Tabs = v.stepChoices()
	b := v.breakdowns()
	v.headlineOf(b)
	v.overTime(b, "gpu_model")
	switch s.dimension {
	case "cluster":
		v.panel("In use against capacity", half, v.capacity)
		v.panel("In use and queued", half, v.inUseAndQueued)
		v.panel("Queued GPUs by model", half, v.queuedByModel)
		v.panel("Demand by GPU model", wide, v.demand)
		v.panel("Waits", wide, v.waits)
		v.panel("Limits", wide, v.limits)
		v.top(b, "Top accounts", "account")
		v.top(b, "Top users", "user")
	case "user", "person":
		v.panel("In use and queued", half, v.inUseAndQueued)
		v.panel("Used against wasted", half, v.waste)
		v.fairShare(b, true)
		v.top(b, "Accounts", "account")
		v.states(b)
	default:
		v.panel("In use and queued", half, v.inUseAndQueued)
		v.groupShare(s.dimension)
		v.awardsOn(b, burnDownTitle, half, "burn-down")
		v.fairShare(b, false)
		v.top(b, "Members", "user")
		v.panel("Used against wasted", half, v.waste)
		v.awardsOn(b, "Awards", wide, "awards")
	}
	v.latestJobs()
	return nil
}
