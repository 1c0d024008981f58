package scrape

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// outageOverlap is how far, in seconds, a query for outages reaches into the one before, for records that come late.
const outageOverlap = 6 * hour

// outageProgress is the checkpoint of a cluster's outages.
type outageProgress struct {
	// Generation and Start are those of the main checkpoint when this one was saved.
	Generation uint64
	Start      int64
	// The stream has every outage of [Since, Through).
	Since, Through int64
	// Recent holds, encoded and by their keys, the published outages that the next query should list again.
	Recent map[string][]byte
}

// scrapeOutages publishes the node events and reservations that are new or have changed.
func (s *Scraper) scrapeOutages(ctx context.Context) error {
	jobs, err := s.savedProgress(ctx)
	if err != nil || jobs.Through == 0 {
		return err
	}
	saved := newCheckpoint[outageProgress](s.streams, s.Cluster, "outages")
	before, err := saved.load(ctx)
	if err != nil {
		return err
	}
	if before.Generation != jobs.Generation {
		before = outageProgress{}
	}
	now, from := s.Now().Unix(), jobs.Start
	if before.Through != 0 && jobs.Start >= before.Start {
		from = max(from, min(before.Through, now)-outageOverlap)
	}
	var listed []*schemas.Outage
	var since time.Time
	if err := s.ask(ctx, "outages", func(ctx context.Context) (err error) {
		listed, since, err = s.Source.Outages(ctx, time.Unix(from, 0), time.Unix(now+lead, 0))
		return err
	}); err != nil {
		return err
	}
	after := outageProgress{Generation: jobs.Generation, Start: jobs.Start, Since: since.Unix(), Through: now}
	if after.Since <= before.Through {
		after.Since = min(after.Since, before.Since)
	}
	changed, err := after.follow(before, listed)
	if err != nil {
		return err
	}
	// Jobs are scraped more often. Until the query after the next is due, nodes are taken to stay as they are.
	until := now + int64((2 * inventoryEvery * s.Interval).Seconds())
	if err := s.streams.Publisher(ctx, s.Cluster).Outages(changed, after.Since, until); err != nil {
		return err
	}
	return saved.save(ctx, after) // only now that the stream has them
}

// follow remembers an answer, and returns what the stream must be told. An outage that was under way and is no
// longer listed ends when it was last seen.
func (p *outageProgress) follow(before outageProgress, listed []*schemas.Outage) (changed []*schemas.Outage, _ error) {
	p.Recent = map[string][]byte{}
	unlisted := maps.Clone(before.Recent)
	for _, outage := range listed {
		if outage.Since > p.Through {
			continue // it may yet be moved or deleted
		}
		encoded, err := outage.MarshalVT()
		if err != nil {
			return nil, err
		}
		if delete(unlisted, outage.Key()); !bytes.Equal(encoded, before.Recent[outage.Key()]) {
			changed = append(changed, outage)
		}
		if outage.Until == 0 || outage.Until >= p.Through-outageOverlap {
			p.Recent[outage.Key()] = encoded
		}
	}
	for _, key := range slices.Sorted(maps.Keys(unlisted)) {
		outage := new(schemas.Outage)
		if err := outage.UnmarshalVTUnsafe(unlisted[key]); err != nil {
			return nil, err
		}
		if outage.Until == 0 || outage.Until > before.Through {
			outage.Until, changed = before.Through, append(changed, outage)
		}
	}
	return changed, nil
}
