package rates

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Event is one message of the rates stream. It has either Rates or Site.
type Event struct {
	// Envelope.Change is set when the event is applied: the number of the change that it is part of, or 0.
	schemas.Envelope
	Rates *schemas.RatesEvent
	// Site returns the same event at each call. A book keeps every event, and so need not keep every list decoded.
	Site func() *schemas.SiteEvent

	// id is the random one that tells a copy which a retry stored; 0 if the event has none.
	id uint64
	// These say which parts a site's event has, so that an undo decodes only the events that it needs.
	hasRGU, hasPrices, hasTimezone, hasAwards, hasPeople, mergesPeople bool
}

// Apply adds a cluster's event, as ApplyEvent does.
func (b *Book) Apply(revision uint64, cluster string, event *schemas.RatesEvent) error {
	return b.ApplyEvent(Event{Envelope: currentEnvelope(revision, cluster), Rates: event})
}

// ApplySite adds a site-wide event, as ApplyEvent does.
func (b *Book) ApplySite(revision uint64, event *schemas.SiteEvent) error {
	decoded := func() *schemas.SiteEvent { return event }
	return b.ApplyEvent(Event{Envelope: currentEnvelope(revision, ""), Site: decoded})
}

func currentEnvelope(revision uint64, cluster string) schemas.Envelope {
	return schemas.Envelope{Cluster: cluster, Sequence: revision, FormatVersion: schemas.FormatVersion}
}

// ApplyEvent adds the next event, which then belongs to the book. A faulty one leaves the book as it was. The error is
// a schemas.ErrIncompatible if the event may be sound to a later release. Nothing may then be priced without it.
func (b *Book) ApplyEvent(event Event) error {
	var ofSite *schemas.SiteEvent
	if event.Site != nil {
		ofSite = event.Site()
		event.hasRGU, event.hasPrices = ofSite.Rgu != nil, ofSite.Prices != nil
		event.hasTimezone, event.hasAwards = ofSite.Timezone != nil, ofSite.Awards != nil
		event.hasPeople, event.mergesPeople = ofSite.People != nil, ofSite.PeopleMerge != nil
	}
	if b.isOvertaken(ofSite) {
		b.Revision = event.Sequence
		return nil
	}
	change := changeOf(event, ofSite)
	event.id = change.GetEventId()
	b.dropEarlierCopy(event)
	err := b.checkUndo(event.Cluster, change.GetUndoes())
	switch {
	case err != nil:
	case ofSite != nil:
		err = b.applySite(event.Sequence, ofSite)
	default:
		err = b.applyRates(event)
	}
	// Format 1 set such events aside, and priced on without them.
	if errors.Is(err, site.ErrUnknownKey) && event.FormatVersion > 1 {
		return fmt.Errorf("%w: the published settings are of a later release; upgrade sluice: %w",
			schemas.ErrIncompatible, err)
	}
	if err != nil {
		return err
	}
	b.Revision, event.Change = event.Sequence, b.recordChange(event, change)
	b.events = append(b.events, event)
	b.addEntry(event, ofSite)
	if change.GetUndoes() != 0 || change.GetKind() == schemas.KindForget {
		b.followUndos()
	} else if b.Undone(event.Change) { // the command was undone while it was still publishing
		b.refold(event.Change)
	}
	return nil
}

// dropEarlierCopy takes out the event that a retry has stored again, and the change that it began.
func (b *Book) dropEarlierCopy(event Event) {
	const retryReach = 1000 // more events than are ever stored between two tries
	if event.id == 0 {
		return
	}
	i := max(len(b.events)-retryReach, 0)
	for i < len(b.events) && (b.events[i].id != event.id || b.events[i].Cluster != event.Cluster) {
		i++
	}
	if i == len(b.events) {
		return
	}
	dropped := b.events[i]
	b.events = slices.Delete(slices.Clone(b.events), i, i+1)
	b.changes = slices.DeleteFunc(b.changes, func(c Change) bool { return c.Number == dropped.Sequence })
	if b.Revision = event.Sequence; dropped.Site == nil && touchesRates(dropped.Rates) {
		b.refoldCluster(event.Cluster)
	}
}

func (b *Book) applyRates(event Event) error {
	name, rates := event.Cluster, event.Rates
	if err := schemas.CheckClusterName(name); err != nil {
		return err
	}
	if !touchesRates(rates) {
		return nil // it only numbers an import, or undoes a change
	}
	history := b.Cluster(name).History
	if !b.ownsSnapshots[name] {
		history.Snapshots = slices.Clone(history.Snapshots)
	}
	if err := errors.Join(history.apply(event.Sequence, rates), history.linkEdits(rates)); err != nil {
		return err
	}
	b.ownsSnapshots[name] = true
	if rates.ForgetThrough != nil {
		b.forget(name)
		b.Repricings = append(b.Repricings, Repricing{Revision: event.Sequence, Cluster: name})
	}
	if mayReprice(rates) {
		b.noteRepricing(event.Sequence, history)
	}
	b.setHistory(event.Sequence, history)
	return nil
}

func touchesRates(event *schemas.RatesEvent) bool {
	return len(event.Snapshots) > 0 || mayReprice(event)
}

func mayReprice(event *schemas.RatesEvent) bool {
	return event.Settings != nil || event.ForgetThrough != nil || removesSnapshots(event) ||
		slices.ContainsFunc(event.Snapshots, (*schemas.Snapshot).Prices)
}

// noteRepricing notes what it re-prices to replace a cluster's history by another.
func (b *Book) noteRepricing(revision uint64, history History) {
	if from := firstRepriced(&b.Cluster(history.Name).History, &history); from < schemas.LatestTime {
		b.Repricings = append(b.Repricings, Repricing{Revision: revision, Cluster: history.Name, From: from})
	}
}

func (b *Book) setHistory(revision uint64, history History) {
	history.Revision = revision
	b.clusters[history.Name] = b.newCluster(history)
}

// forget drops what `forget` purges from the stream, so that this book equals one that reads the stream afterwards.
func (b *Book) forget(cluster string) {
	b.SetAside = slices.DeleteFunc(slices.Clone(b.SetAside), func(s SetAside) bool { return s.Cluster == cluster })
	b.events = slices.DeleteFunc(slices.Clone(b.events), func(e Event) bool { return e.Cluster == cluster })
	var kept []Change
	for _, change := range b.changes {
		change.Clusters = slices.DeleteFunc(slices.Clone(change.Clusters), func(c string) bool { return c == cluster })
		if len(change.Clusters) > 0 || change.SiteWide {
			kept = append(kept, change)
		}
	}
	b.changes = kept
}

func (b *Book) applySite(revision uint64, event *schemas.SiteEvent) error {
	if event.Edition > schemas.Edition {
		return fmt.Errorf("%w: the ledger is priced by edition %d, and this sluice has edition %d; upgrade sluice",
			schemas.ErrIncompatible, event.Edition, schemas.Edition)
	}
	if event.Rgu != nil {
		if err := b.setRGU(revision, *event.Rgu); err != nil {
			return fmt.Errorf("rgu: %w", err)
		}
	}
	if event.Prices != nil {
		if err := b.setPrices(revision, *event.Prices); err != nil {
			return err
		}
	}
	if event.Edition > b.Edition {
		b.Edition, b.RGURevision = event.Edition, revision
		b.Repricings = append(b.Repricings, Repricing{Revision: revision})
	}
	b.People, b.Awards = cmp.Or(event.People, b.People), cmp.Or(event.Awards, b.Awards)
	if event.PeopleMerge != nil {
		b.People = MergePeople(b.People, event.PeopleMerge)
	}
	if event.Timezone != nil {
		b.Timezone = *event.Timezone
	}
	return nil
}

func (b *Book) setRGU(revision uint64, yaml string) error {
	settings, err := site.DecodeYAML[site.RGUSettings](yaml)
	if err = errors.Join(err, settings.Validate()); err != nil {
		return err
	}
	table, err := rgu.New(settings)
	if err != nil {
		return err
	}
	if !slices.Equal(table.Values(), b.RGU.Values()) {
		b.Repricings = append(b.Repricings, Repricing{Revision: revision})
	}
	b.RGU, b.RGUSettings, b.RGURevision = table, yaml, revision
	for name, cluster := range b.clusters {
		b.clusters[name] = b.newCluster(cluster.History)
	}
	return nil
}
