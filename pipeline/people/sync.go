package people

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const (
	defaultInterval = time.Hour
	// fewLeavers may leave at once, however short the list is.
	fewLeavers = 10
)

// Directory gives today's list, without dates. It fails rather than give an empty list or a part of one.
type Directory interface {
	// People takes the list so far, so that it can keep names as they are, and tell a newcomer from a namesake.
	People(ctx context.Context, history *schemas.People) (*schemas.People, error)
}

// Sync keeps the rows of one cluster or domain, or those for all, as a directory has them.
type Sync struct {
	Directory Directory
	Settings  site.LDAP
	// Force accepts an answer by which most of the list would leave.
	Force bool
}

func (s Sync) interval() time.Duration { return cmp.Or(s.Settings.Interval, defaultInterval) }

// Plan asks the directory, and returns the change that dates its answer into a book's list. The change holds only the
// logins that differ, since every command reads every change, and has no events if none does.
func (s Sync) Plan(ctx context.Context, book *rates.Book, now time.Time) (settings.Change, Tally, error) {
	own := &schemas.People{Memberships: rowsWhere(book.People, func(row *schemas.Membership) bool {
		return strings.EqualFold(row.Scope, s.Settings.Cluster)
	})}
	today, err := s.Directory.People(ctx, own)
	if err != nil {
		return settings.Change{}, Tally{}, err
	}
	tally := Compare(own, today, now.Unix())
	// A server that hides entries from a login reports no error.
	if listed := len(lasting(own, now.Unix())); len(tally.Left) > max(fewLeavers, listed/2) && !s.Force {
		return settings.Change{}, tally, fmt.Errorf("%s: the answer may be cut short, since it lacks %d of the list's "+
			"%d logins, such as %s; if they have left, run `sluice people sync --force`",
			s.Settings.URL, len(tally.Left), listed, tally.Left[0])
	}
	logins := slices.Sorted(slices.Values(slices.Concat(tally.Joined, tally.Changed, tally.Left)))
	change := settings.Change{Kind: schemas.KindPeopleSync, Source: s.Settings.URL}
	if len(logins) == 0 {
		return change, tally, nil
	}
	merge := &schemas.PeopleMerge{Since: now.Unix(), Logins: logins, Scope: s.Settings.Cluster}
	merge.People = &schemas.People{Memberships: rowsWhere(today, func(row *schemas.Membership) bool {
		_, differs := slices.BinarySearch(logins, row.Login)
		return differs
	})}
	// The first list holds for all the past, as a file without dates does. Later, a newcomer may have run jobs since
	// the directory was last asked.
	if len(book.People.GetMemberships()) > 0 {
		merge.NewcomersSince = now.Add(-s.interval()).Unix()
	}
	change.Events = []settings.Event{{Site: &schemas.SiteEvent{PeopleMerge: merge}}}
	return change, tally, nil
}

func rowsWhere(list *schemas.People, keep func(*schemas.Membership) bool) []*schemas.Membership {
	drop := func(row *schemas.Membership) bool { return !keep(row) }
	return slices.DeleteFunc(slices.Clone(list.GetMemberships()), drop)
}

// Run syncs at once and then at each interval, until ctx ends. After a failure the list stays as it is.
func (s Sync) Run(ctx context.Context, streams *stream.Streams, log *slog.Logger) {
	follower := settings.Follow(streams)
	ticks := time.NewTicker(s.interval())
	defer ticks.Stop()
	for {
		if err := s.once(ctx, streams, follower, log); err != nil && ctx.Err() == nil {
			log.Error("the people list was not synced, and stays as it is", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-ticks.C:
		}
	}
}

func (s Sync) once(ctx context.Context, streams *stream.Streams, follower *settings.Follower, log *slog.Logger) error {
	book, err := follower.Current(ctx)
	if err != nil {
		return err
	}
	change, tally, err := s.Plan(ctx, book, time.Now())
	if err != nil {
		return err
	}
	number, err := change.Publish(ctx, streams)
	if number != 0 {
		log.Info("the people list was synced", "change", number, "logins", tally.String())
	}
	return err
}
