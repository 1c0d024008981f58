package dimensions

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

type membershipRow struct {
	Cluster     string    `json:"cluster"`
	Login       string    `json:"login"`
	Since       int64     `json:"since"`
	Until       int64     `json:"until"`
	Person      string    `json:"person"`
	Supervisors []string  `json:"supervisors"`
	Splits      []float64 `json:"splits"`
	// OverriddenOn are the clusters to which a row for all clusters does not apply.
	OverriddenOn []string `json:"overridden_on"`
	// Attributes are the list's further columns.
	Attributes map[string]string `json:"attributes,omitempty"`
}

// People says whose a run is, as the view `memberships` does.
type People struct {
	timelines map[clusterLogin][]membershipRow
}

// clusterLogin has an empty cluster for all those on which the login has no rows of its own.
type clusterLogin struct{ cluster, login string }

// NewPeople reads a book's people list.
func NewPeople(book *rates.Book) People {
	p := People{map[clusterLogin][]membershipRow{}}
	for _, row := range membershipRows(book) {
		key := clusterLogin{row.Cluster, row.Login}
		p.timelines[key] = append(p.timelines[key], row)
	}
	return p
}

// Boundaries returns, in order, the instants at which the entry of some login changes, in Unix seconds.
func (p People) Boundaries() []int64 {
	var instants []int64
	for _, rows := range p.timelines {
		for _, row := range rows {
			instants = append(instants, row.Since)
		}
	}
	slices.Sort(instants)
	return slices.Compact(instants)
}

// At returns who is behind a login at an instant, and each supervisor's part. The person is empty if the login is
// not listed then. The parts add up to 1, and an empty supervisor takes what the others leave.
func (p People) At(cluster, login string, t int64) (person string, supervisors []string, splits []float64) {
	rows, found := p.timelines[clusterLogin{cluster, login}]
	if !found {
		rows = p.timelines[clusterLogin{"", login}]
	}
	for _, row := range slices.Backward(rows) {
		if row.Since <= t {
			return row.Person, row.Supervisors, row.Splits
		}
	}
	return "", []string{""}, []float64{1}
}

// membershipRows gives each login a timeline without gaps or overlaps: one for
// each cluster that its rows name, and one for all the others.
func membershipRows(book *rates.Book) []membershipRow {
	byLogin := map[string][]*schemas.Membership{}
	spell := book.Speller()
	for _, m := range book.People.GetMemberships() {
		if scope := spell(m.Scope); scope != m.Scope {
			m = proto.CloneOf(m)
			m.Scope = scope
		}
		byLogin[m.Login] = append(byLogin[m.Login], m)
	}
	inDomain := map[string][]string{}
	for _, name := range book.Clusters() {
		if domain := book.Cluster(name).Settings.Domain; domain != "" {
			inDomain[domain] = append(inDomain[domain], name)
		}
	}
	var rows []membershipRow
	for _, login := range slices.Sorted(maps.Keys(byLogin)) {
		var named []string
		for _, m := range byLogin[login] {
			if m.Scope == "" {
				continue
			}
			named = append(named, inDomain[m.Scope]...)
			if len(inDomain[m.Scope]) == 0 || book.Cluster(m.Scope).Revision > 0 {
				named = append(named, m.Scope)
			}
		}
		slices.Sort(named)
		named = slices.Compact(named)
		for _, cluster := range named {
			rows = append(rows, timeline(membershipRow{Cluster: cluster, Login: login}, byLogin[login],
				cluster, book.Cluster(cluster).Settings.Domain, "")...)
		}
		rows = append(rows, timeline(membershipRow{Login: login, OverriddenOn: named}, byLogin[login], "")...)
	}
	return rows
}

// timeline says who is behind a login at each instant, by the first of the scopes that lists it then.
func timeline(row membershipRow, memberships []*schemas.Membership, scopes ...string) []membershipRow {
	var edges []int64
	for _, m := range memberships {
		if slices.Contains(scopes, m.Scope) {
			until := min(cmp.Or(m.To, schemas.LatestTime), schemas.LatestTime)
			edges = append(edges, max(m.From, 0), until, schemas.LatestTime)
		}
	}
	slices.Sort(edges)
	edges = slices.Compact(edges)
	var rows []membershipRow
	for i := 1; i < len(edges); i++ {
		row.Since, row.Until = edges[i-1], edges[i]
		var inForce []*schemas.Membership
		for _, scope := range scopes {
			if len(inForce) == 0 {
				inForce = slices.DeleteFunc(slices.Clone(memberships), func(m *schemas.Membership) bool {
					return m.Scope != scope || m.From > row.Since || m.To != 0 && m.To <= row.Since
				})
			}
		}
		if row.Person = ""; len(inForce) > 0 {
			row.Person = inForce[0].Person
		}
		row.Supervisors, row.Splits = splits(inForce)
		row.Attributes = attributesOf(inForce)
		if last := len(rows) - 1; last >= 0 && rows[last].Person == row.Person &&
			slices.Equal(rows[last].Supervisors, row.Supervisors) && slices.Equal(rows[last].Splits, row.Splits) &&
			maps.Equal(rows[last].Attributes, row.Attributes) {
			rows[last].Until = row.Until
		} else {
			rows = append(rows, row)
		}
	}
	return rows
}

// splits divides the whole among supervisors. Those with no stated part share
// what the others leave; if there are none, the empty supervisor takes it.
func splits(memberships []*schemas.Membership) (supervisors []string, parts []float64) {
	stated := map[string]float64{}
	for _, m := range memberships {
		if m.Supervisor != "" {
			stated[m.Supervisor] = max(stated[m.Supervisor], m.Split)
		}
	}
	var total, unstated float64
	supervisors = slices.Sorted(maps.Keys(stated))
	for _, supervisor := range supervisors {
		if total += stated[supervisor]; stated[supervisor] == 0 {
			unstated++
		}
	}
	// Thirds are typed as 0.33, and stand for the whole.
	const rounding = 0.0101
	left := max(1-total, 0)
	if unstated == 0 {
		if left <= rounding {
			left = 0
		} else {
			supervisors, unstated = append(supervisors, ""), 1
		}
	}
	for _, supervisor := range supervisors {
		part := stated[supervisor]
		if part == 0 {
			part = left / unstated
		}
		parts = append(parts, part/(total+left))
	}
	return supervisors, parts
}
