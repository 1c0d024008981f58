package scrape

import (
	"context"
	"errors"
	"maps"

	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const inventoryEvery = 10 // scrapes

// observe publishes what goes beside the jobs: configuration and priorities.
func (s *Scraper) observe(ctx context.Context, round int) {
	if s.Source.Rates != nil {
		s.complain(ctx, "rates", s.snapshot(ctx, "rates", s.Source.Rates))
	}
	if s.Source.Inventory != nil && round%inventoryEvery == 0 {
		s.complain(ctx, "inventory", s.snapshot(ctx, "inventory", s.Source.Inventory))
	}
	s.queuedMutex.Lock()
	queued := s.queued
	s.queued = nil
	s.queuedMutex.Unlock()
	if len(queued) > 0 {
		s.complain(ctx, "priorities", s.publishPriorities(ctx, queued))
	}
}

func (s *Scraper) complain(ctx context.Context, kind string, err error) {
	if err == nil || ctx.Err() != nil || errors.Is(err, stream.ErrCheckpointMoved) {
		delete(s.complaints, kind)
	} else if s.complaints[kind] != err.Error() {
		s.complaints[kind] = err.Error()
		s.Log.Warn("could not read the "+kind+"; jobs are not held back", "error", err)
	}
}

// sightings is what is known of each part of a snapshot, by its name.
type sightings map[string]partSighting

type partSighting struct {
	// Digest is that of the part that the stream has; 0 if that is in doubt.
	Digest uint64
	// At is when the part was last seen to be so.
	At int64
}

// snapshot publishes the parts of the configuration that have changed.
func (s *Scraper) snapshot(ctx context.Context, kind string, read func(context.Context) (*schemas.Snapshot, error)) error {
	// Loaded before the query, so that an answer older than another scraper's cannot be saved.
	saved := newCheckpoint[sightings](s, kind)
	known, err := saved.load(ctx)
	if err != nil {
		return err
	}
	var snapshot *schemas.Snapshot
	now := s.Now().Unix()
	partial := s.ask(ctx, kind, func(ctx context.Context) (err error) {
		snapshot, err = read(ctx)
		return err
	})
	if snapshot == nil {
		return partial
	}
	c := comparison{before: known, during: sightings{}, after: sightings{}, now: now}
	maps.Copy(c.during, known)
	maps.Copy(c.after, known)
	news := &schemas.Snapshot{
		Since: now, Origin: schemas.Origin_ORIGIN_SCRAPE, Source: snapshot.Source,
		Weights:      ifChanged(&c, "weights", snapshot.Weights),
		Flags:        ifChanged(&c, "flags", snapshot.Flags),
		Nodes:        ifChanged(&c, "nodes", snapshot.Nodes),
		Associations: ifChanged(&c, "associations", snapshot.Associations),
		Qos:          ifChanged(&c, "qos", snapshot.Qos),
	}
	if c.err != nil {
		return c.err
	}
	if len(c.changed) > 0 {
		// Doubt is saved first: after a crash, a return to the old configuration is news too.
		if err := saved.save(ctx, c.during); err != nil {
			return err
		}
		news.PreviousSeen = c.previousSeen
		if _, err := s.streams.PublishRates(ctx, s.Cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{news}}); err != nil {
			return err
		}
		s.Metrics.snapshots.WithLabelValues(s.Cluster).Inc()
		s.Log.Info("published a snapshot", "changed", c.changed)
	}
	return errors.Join(saved.save(ctx, c.after), partial)
}

// comparison sets a snapshot against what is known before it is published, and
// gathers what is known during and after that.
type comparison struct {
	before, during, after sightings
	now, previousSeen     int64
	changed               []string
	err                   error
}

// ifChanged returns a part of a snapshot if it is present and news, and else nil.
func ifChanged[T any, Part interface {
	*T
	MarshalVT() ([]byte, error)
}](c *comparison, name string, part Part) Part {
	if part == nil {
		return nil
	}
	encoded, err := part.MarshalVT()
	c.err = errors.Join(c.err, err)
	before, digest := c.before[name], xxh3.Hash(encoded)
	c.after[name] = partSighting{digest, c.now}
	if before.Digest == digest {
		return nil
	}
	c.during[name] = partSighting{At: before.At}
	c.changed = append(c.changed, name)
	if c.previousSeen == 0 || (before.At != 0 && before.At < c.previousSeen) {
		c.previousSeen = before.At
	}
	return part
}

// wantPriorities notes the pending jobs among those just published, which
// happens when a job is queued or its record changes, however long it waits.
func (s *Scraper) wantPriorities(published []*schemas.Job) {
	if s.Source.Priorities == nil {
		return
	}
	s.queuedMutex.Lock()
	defer s.queuedMutex.Unlock()
	for _, job := range published {
		if job.State == schemas.StatePending && !job.Vanished {
			if s.queued == nil {
				s.queued = map[uint64]bool{}
			}
			s.queued[job.JobId] = true
		}
	}
}

func (s *Scraper) publishPriorities(ctx context.Context, wanted map[uint64]bool) error {
	var priorities []*schemas.Priority
	now := s.Now().Unix()
	if err := s.ask(ctx, "priorities", func(ctx context.Context) (err error) {
		priorities, err = s.Source.Priorities(ctx)
		return err
	}); err != nil {
		return err
	}
	publisher := s.streams.Publisher(ctx, s.Cluster)
	for _, priority := range priorities {
		if wanted[priority.JobId] {
			delete(wanted, priority.JobId) // a job is listed for each partition that it may run in
			priority.At = now
			if err := publisher.Priority(priority); err != nil {
				return err
			}
		}
	}
	return publisher.Flush()
}
