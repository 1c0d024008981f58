// Package people dates today's list of people into the history, from a file or, again and again, from a directory.
package people

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Merge returns the event that has a list hold from since on, and leaves the time before as it is. It refuses to
// erase a change that the history has between since and now.
func Merge(history, today *schemas.People, since, now time.Time) (*schemas.SiteEvent, error) {
	from := min(max(since.Unix(), 1), schemas.LatestTime)
	merge := &schemas.PeopleMerge{Since: from, NewcomersSince: from, People: today}
	kept := edges(rates.MergePeople(history, merge))
	var last edge
	for e := range edges(history) {
		erased := e.at > from && e.at <= now.Unix() && !kept[e]
		if erased && (e.at > last.at || e.at == last.at && e.login < last.login) {
			last = e
		}
	}
	if last.at != 0 {
		return nil, fmt.Errorf("login %s has a change on %s, which a merge from an earlier time would erase; "+
			"give a later --since, or undo the later merge first",
			last.login, time.Unix(last.at, 0).In(since.Location()).Format(time.RFC3339))
	}
	return &schemas.SiteEvent{PeopleMerge: merge}, nil
}

// edge is an instant at which a row of a login starts or ends.
type edge struct {
	login string
	at    int64
}

func edges(list *schemas.People) map[edge]bool {
	all := map[edge]bool{}
	for _, row := range list.GetMemberships() {
		all[edge{row.Login, row.From}], all[edge{row.Login, row.To}] = true, true
	}
	return all
}

// Tally names, in order, the logins that differ between two lists at an instant or later.
type Tally struct{ Joined, Changed, Left []string }

// Compare tallies the rows of two lists that hold at an instant, in Unix seconds, or will.
func Compare(before, after *schemas.People, at int64) (tally Tally) {
	old, fresh := lasting(before, at), lasting(after, at)
	for login, rows := range fresh {
		differs := func(row *schemas.Membership) bool {
			return !slices.ContainsFunc(old[login], func(other *schemas.Membership) bool {
				return rates.SameEntry(row, other) && max(row.From, at) == max(other.From, at) && row.To == other.To
			})
		}
		switch {
		case old[login] == nil:
			tally.Joined = append(tally.Joined, login)
		case len(rows) != len(old[login]) || slices.ContainsFunc(rows, differs):
			tally.Changed = append(tally.Changed, login)
		}
	}
	for login := range old {
		if fresh[login] == nil {
			tally.Left = append(tally.Left, login)
		}
	}
	for _, logins := range [][]string{tally.Joined, tally.Changed, tally.Left} {
		slices.Sort(logins)
	}
	return tally
}

// lasting returns, by login, the rows that have not ended at an instant.
func lasting(list *schemas.People, at int64) map[string][]*schemas.Membership {
	rows := map[string][]*schemas.Membership{}
	for _, row := range list.GetMemberships() {
		if row.To == 0 || row.To > at {
			rows[row.Login] = append(rows[row.Login], row)
		}
	}
	return rows
}

func (t Tally) String() string {
	return fmt.Sprintf("%d new, %d changed, %d gone", len(t.Joined), len(t.Changed), len(t.Left))
}
