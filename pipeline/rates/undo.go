package rates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// reversal says that a revision undid an import, or brought it back.
type reversal struct{ revision, change uint64 }

// Undone reports whether a change is taken back.
func (b *Book) Undone(number uint64) bool { return b.undone[number] != 0 }

// UndoneSince returns the revision since which a change has been taken back; 0 if it is not.
func (b *Book) UndoneSince(number uint64) uint64 { return b.undone[number] }

// ReversedSince returns the changes with runs that were undone or brought back after a revision.
func (b *Book) ReversedSince(revision uint64) []uint64 {
	var numbers []uint64
	for _, r := range b.reversals {
		if r.revision > revision && !slices.Contains(numbers, r.change) {
			numbers = append(numbers, r.change)
		}
	}
	return numbers
}

// checkUndo refuses an undo that a cluster's subject may not carry, or that cannot be carried out. The target may be
// missing: `forget` takes a cluster's changes with it.
func (b *Book) checkUndo(cluster string, number uint64) error {
	target, found := b.Change(number)
	switch {
	case number == 0:
		return nil
	case target.Kind == schemas.KindForget:
		return errors.New("`forget` deletes for good, so it cannot be undone")
	case target.Kind == schemas.KindClose:
		return errors.New("invoices never change, so a closing cannot be undone; " +
			"correct the ledger or give a credit, and the next invoice carries it")
	case cluster != "" && (!found || target.OnlyCluster() != cluster):
		return fmt.Errorf("change %d is not one of cluster %s alone", number, cluster)
	}
	return nil
}

// followUndos works out which changes are undone now, and folds again what those that differ from before had touched.
func (b *Book) followUndos() {
	before := b.undone
	b.undone = map[uint64]uint64{}
	// An undo counts unless a later one took it back, so the newest is looked at first.
	for _, change := range slices.Backward(b.changes) {
		if change.Undoes != 0 && change.Undoes < change.Number && !b.Undone(change.Number) {
			b.undone[change.Undoes] = cmp.Or(before[change.Undoes], b.Revision)
		}
	}
	for _, change := range b.changes {
		if (before[change.Number] != 0) == b.Undone(change.Number) {
			continue
		}
		if b.refold(change.Number); change.HasRuns() {
			b.reversals = append(b.reversals, reversal{b.Revision, change.Number})
		}
	}
}

// refold builds anew, from the events that are not undone, all that a change's events touch.
func (b *Book) refold(number uint64) {
	folded := map[string]bool{}
	for _, event := range b.events {
		switch {
		case event.Change != number:
		case event.Site != nil:
			b.refoldSite(event)
		case touchesRates(event.Rates) && !folded[event.Cluster]:
			folded[event.Cluster] = true
			b.refoldCluster(event.Cluster)
		}
	}
}

func (b *Book) refoldCluster(name string) {
	history := History{Name: name}
	for _, event := range b.events {
		if event.Cluster == name && !b.Undone(event.Change) {
			_ = history.apply(event.Sequence, event.Rates) // an event is sound or faulty whatever came before it
		}
	}
	history.lastEdit = b.Cluster(name).lastEdit
	b.noteRepricing(b.Revision, history)
	b.setHistory(b.Revision, history)
}

// refoldSite puts each part that an event has back to the last one that is not undone.
func (b *Book) refoldSite(parts Event) {
	last := func(has func(Event) bool) *schemas.SiteEvent {
		for _, event := range slices.Backward(b.events) {
			if has(event) && !b.Undone(event.Change) {
				return event.Site()
			}
		}
		return nil
	}
	if parts.hasRGU {
		_ = b.setRGU(b.Revision, last(func(e Event) bool { return e.hasRGU }).GetRgu()) // it was applied before
	}
	if parts.hasPrices {
		_ = b.setPrices(b.Revision, last(func(e Event) bool { return e.hasPrices }).GetPrices()) // likewise
	}
	if parts.hasPeople || parts.mergesPeople {
		b.refoldPeople()
	}
	if parts.hasTimezone {
		b.Timezone = last(func(e Event) bool { return e.hasTimezone }).GetTimezone()
	}
	if parts.hasAwards {
		b.Awards = last(func(e Event) bool { return e.hasAwards }).GetAwards()
	}
}
