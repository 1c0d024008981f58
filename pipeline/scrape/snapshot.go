package scrape

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const inventoryEvery = 10 // scrapes

// scrapeBesideJobs publishes the configuration, the outages and the priorities. Its failures are only logged.
func (s *Scraper) scrapeBesideJobs(ctx context.Context, round int) {
	if s.Source.Rates != nil {
		s.warnOnce(ctx, "rates", s.snapshot(ctx, "rates", s.Source.Rates))
	}
	if s.Source.Inventory != nil && round%inventoryEvery == 0 {
		s.warnOnce(ctx, "inventory", s.snapshot(ctx, "inventory", s.Source.Inventory))
	}
	if s.Source.Outages != nil && round%inventoryEvery == 0 {
		s.warnOnce(ctx, "outages", s.scrapeOutages(ctx))
	}
	s.queuedMutex.Lock()
	queued := s.queued
	s.queued = nil
	s.queuedMutex.Unlock()
	if len(queued) > 0 {
		s.warnOnce(ctx, "priorities", s.publishPriorities(ctx, queued))
	}
}

// warnOnce logs a failure, unless that would repeat the last line about its kind.
func (s *Scraper) warnOnce(ctx context.Context, kind string, err error) {
	if err == nil || ctx.Err() != nil || errors.Is(err, stream.ErrCheckpointMoved) {
		delete(s.lastWarnings, kind)
	} else if s.lastWarnings[kind] != err.Error() {
		s.lastWarnings[kind] = err.Error()
		s.Log.Warn("could not read the "+kind+"; jobs are not held back", "error", err)
	}
}

// lastSeen is a checkpoint of how each part of the configuration last was, by the part's name. It bounds the time
// of a change. Whether there is a change is decided against the rates in force, whenever those can be read.
type lastSeen map[string]seenPart

type seenPart struct {
	Digest uint64
	// At is when the part was last seen to be so, in Unix seconds.
	At int64
}

// snapshot publishes the parts of the configuration that differ from the rates in force.
func (s *Scraper) snapshot(
	ctx context.Context, kind string, read func(context.Context) (*schemas.Snapshot, error),
) error {
	// All that the answer is compared with is read before the query, so that it is never newer than the answer.
	saved := newCheckpoint[lastSeen](s.streams, s.Cluster, kind)
	before, err := saved.load(ctx)
	if err != nil {
		return err
	}
	c, err := s.newComparison(ctx, before)
	if err != nil {
		return err
	}
	var seen *schemas.Snapshot
	partial := s.ask(ctx, kind, func(ctx context.Context) (err error) {
		seen, err = read(ctx)
		return err
	})
	if seen == nil {
		return partial
	}
	c.history.Condense(seen)
	c.seen = seen
	changes := &schemas.Snapshot{
		Since: c.now, Origin: schemas.Origin_ORIGIN_SCRAPE, Source: seen.Source,
		Weights: ifChanged(c, "weights", (*schemas.Snapshot).GetWeights),
		Flags:   ifChanged(c, "flags", (*schemas.Snapshot).GetFlags),
		Nodes:   ifChanged(c, "nodes", (*schemas.Snapshot).GetNodes),
		AssociationEdit: ifDigestChanged(c, "associations", (*schemas.Snapshot).GetAssociationEdit,
			(*schemas.AssociationEdit).GetDigest),
		Qos:         ifChanged(c, "qos", (*schemas.Snapshot).GetQos),
		Consumables: ifChanged(c, "consumables", (*schemas.Snapshot).GetConsumables),
	}
	if c.err != nil {
		return c.err
	}
	changes.PreviousSeen = c.previousSeen
	event := &schemas.RatesEvent{RemoveSince: scrapedInTheFuture(c.history.Snapshots, c.now)}
	if len(c.changed) > 0 {
		event.Snapshots = []*schemas.Snapshot{changes}
	}
	if len(event.Snapshots)+len(event.RemoveSince) > 0 {
		// Of two scrapers that see the same change at once, only one gets past this save.
		if err := saved.save(ctx, before); err != nil {
			return err
		}
		if err := s.publishSnapshot(ctx, event, c.changed); err != nil {
			return err
		}
	}
	return errors.Join(saved.save(ctx, c.after), partial)
}

// newComparison reads the rates in force. It fails if the clock is known to be behind.
func (s *Scraper) newComparison(ctx context.Context, before lastSeen) (*comparison, error) {
	c := &comparison{before: before, after: lastSeen{}}
	maps.Copy(c.after, before)
	// A narrow login reads the rates through a worker. A change that comes while none runs must not be missed.
	book, err := s.rates.Current(ctx)
	if c.withoutRates = errors.Is(err, stream.ErrNoRelay); c.withoutRates {
		s.warnOnce(ctx, "rates in force", err)
	} else if err != nil {
		return nil, err
	} else {
		c.history = book.Cluster(s.Cluster).History
	}
	progress, err := s.savedProgress(ctx)
	if err != nil {
		return nil, err
	}
	c.now = s.Now().Unix()
	return c, progress.Newest.checkClock(c.now)
}

func (s *Scraper) publishSnapshot(ctx context.Context, event *schemas.RatesEvent, changed []string) error {
	if _, err := s.streams.PublishRates(ctx, s.Cluster, event); err != nil {
		return err
	}
	if len(event.RemoveSince) > 0 {
		s.Log.Warn("removed snapshots that a fast clock had dated in the future", "snapshots", len(event.RemoveSince))
	}
	if len(changed) > 0 {
		s.Metrics.snapshots.WithLabelValues(s.Cluster).Inc()
		s.Log.Info("published a snapshot", "changed", changed)
	}
	return nil
}

// scrapedInTheFuture returns the dates of the snapshots that were taken by a clock that has since been put back.
func scrapedInTheFuture(timeline []*schemas.Snapshot, now int64) (dates []int64) {
	for _, snapshot := range timeline {
		if snapshot.Origin == schemas.Origin_ORIGIN_SCRAPE && snapshot.Since > now+clockTolerance {
			dates = append(dates, snapshot.Since)
		}
	}
	return dates
}

// comparison sets the parts of a snapshot that was just seen against the timeline.
type comparison struct {
	// history is the cluster's rates, unless withoutRates says that they could not be read.
	history       rates.History
	withoutRates  bool
	seen          *schemas.Snapshot
	now           int64
	before, after lastSeen

	// changed names the parts that differ, and previousSeen is the last time at which all were still as in force.
	changed      []string
	previousSeen int64
	err          error
}

// ifChanged returns a part of the snapshot if it is present and differs from the one in force, and else nil.
func ifChanged[T any, Part interface {
	*T
	MarshalVT() ([]byte, error)
}](c *comparison, name string, partOf func(*schemas.Snapshot) Part) Part {
	return ifDigestChanged(c, name, partOf, func(part Part) uint64 {
		encoded, err := part.MarshalVT()
		c.err = errors.Join(c.err, err)
		return xxh3.Hash(encoded)
	})
}

func ifDigestChanged[T any, Part ~*T](
	c *comparison, name string, partOf func(*schemas.Snapshot) Part, digest func(Part) uint64,
) Part {
	if partOf(c.seen) == nil {
		return nil
	}
	c.after[name] = seenPart{digest(partOf(c.seen)), c.now}
	if last, known := c.before[name]; known && c.withoutRates {
		if last.Digest == c.after[name].Digest {
			return nil
		}
		c.notePreviousSeen(min(last.At, c.now))
	}
	for _, old := range slices.Backward(c.history.Snapshots) {
		// Inferred weights correct what the configuration says, so they are meant to differ from it.
		if partOf(old) == nil || old.Since > c.now || old.Origin == schemas.Origin_ORIGIN_INFERRED {
			continue
		}
		oldDigest := digest(partOf(old))
		if oldDigest == c.after[name].Digest {
			return nil
		}
		if last := c.before[name]; last.Digest == oldDigest && last.At <= c.now {
			c.notePreviousSeen(last.At)
		} else if old.Origin == schemas.Origin_ORIGIN_SCRAPE {
			c.notePreviousSeen(old.Since)
		}
		break
	}
	c.changed = append(c.changed, name)
	return partOf(c.seen)
}

func (c *comparison) notePreviousSeen(at int64) {
	if c.previousSeen == 0 || at < c.previousSeen {
		c.previousSeen = at
	}
}
