package rates

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Change is what one command published.
type Change struct {
	Number uint64
	// At is in Unix seconds.
	At                  int64
	Kind, Source, Login string
	// Clusters are those on whose subjects it has events. SiteWide says that it has one on the site's.
	Clusters []string
	SiteWide bool
	// Undoes is the number of the change that it takes back, or 0.
	Undoes uint64
	// EventID is the random id of its first event.
	EventID uint64
}

// OnlyCluster returns the one cluster that the change is confined to, or nothing.
func (c Change) OnlyCluster() string {
	if c.SiteWide || len(c.Clusters) != 1 {
		return ""
	}
	return c.Clusters[0]
}

// HasRuns reports whether the change published to the jobs stream.
func (c Change) HasRuns() bool {
	return c.Kind == schemas.KindImport || c.Kind == schemas.KindRepair || c.Kind == schemas.KindOutagesLoad
}

// History returns every change, oldest first. The caller must not alter it.
func (b *Book) History() []Change { return b.changes }

// Change returns the change that has a number.
func (b *Book) Change(number uint64) (Change, bool) {
	if i, found := b.findChange(number); found {
		return b.changes[i], true
	}
	return Change{}, false
}

// LastEventOf returns the sequence of a change's last event; 0 if there is no such change.
func (b *Book) LastEventOf(number uint64) uint64 {
	for _, event := range slices.Backward(b.events) {
		if event.Change == number && number != 0 {
			return event.Sequence
		}
	}
	return 0
}

func (b *Book) findChange(number uint64) (int, bool) {
	return slices.BinarySearchFunc(b.changes, number, func(c Change, n uint64) int { return cmp.Compare(c.Number, n) })
}

// changeOf returns the record of the change that an event is part of; nil for a scraper's event or an edition.
// Format 1 kept no such record, but its content tells the command.
func changeOf(event Event, ofSite *schemas.SiteEvent) *schemas.Change {
	rates := event.Rates
	if stated := cmp.Or(rates.GetChange(), ofSite.GetChange()); stated != nil {
		return stated
	}
	switch {
	case event.hasPeople:
		return &schemas.Change{Kind: schemas.KindPeopleLoad}
	case event.hasAwards:
		return &schemas.Change{Kind: schemas.KindAwardsLoad}
	case event.hasRGU || rates != nil && rates.Settings != nil:
		return &schemas.Change{Kind: schemas.KindApply}
	case rates == nil:
		return nil
	case rates.ForgetThrough != nil:
		return &schemas.Change{Kind: schemas.KindForget}
	case rates.RemoveInferred:
		return &schemas.Change{Kind: schemas.KindRatesInfer}
	case len(rates.Snapshots) == 0 && len(rates.RemoveSince) > 0:
		return &schemas.Change{Kind: schemas.KindRatesRemove}
	case len(rates.Snapshots) > 0 && rates.Snapshots[0].Origin == schemas.Origin_ORIGIN_FILE:
		return &schemas.Change{Kind: schemas.KindRatesAdd, Source: rates.Snapshots[0].Source}
	}
	return nil
}

// recordChange adds an event to the history, and returns the number of its change, or 0.
func (b *Book) recordChange(event Event, record *schemas.Change) uint64 {
	if record == nil {
		return 0
	}
	number := event.Sequence
	// An undo or a `forget` is always a change of its own, so that no login can slip one into another's.
	if record.PartOf != 0 && record.PartOf < number && record.Undoes == 0 && record.Kind != schemas.KindForget {
		number = record.PartOf
	}
	i, found := b.findChange(number)
	if !found {
		b.changes = slices.Insert(b.changes, i, Change{
			Number: number, At: event.Received, Kind: record.Kind, Source: record.Source, Login: record.Login,
			Undoes: record.Undoes, EventID: record.EventId,
		})
	}
	if change := &b.changes[i]; event.Cluster == "" {
		change.SiteWide = true
	} else if !slices.Contains(change.Clusters, event.Cluster) {
		change.Clusters = append(slices.Clip(change.Clusters), event.Cluster)
	}
	return number
}
