package scrape

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-hpc/sluice/pipeline/stream"
)

const (
	// slots is the length of the ring of checkpoints, one an hour.
	slots = horizon/hour + 24
	// mostInAnHour keeps a checkpoint within one message. Runs beyond it are
	// published each time that they are seen.
	mostInAnHour = 80_000
)

// endedRuns remembers the ended runs that were published, by the hour of their
// end, as far back as sweeps go. Forgetting one costs only a repeated event.
type endedRuns struct {
	scraper    *Scraper
	generation uint64
	hours      map[int64]*endedHour
}

type endedHour struct {
	endedDigests
	checkpoint    *checkpoint[endedDigests]
	used, changed bool
}

type endedDigests struct {
	Generation uint64
	Hour       int64
	// Digests maps a hash of a run's key to one of its content. A new run passes
	// for a known one only if both collide. The content's bits are inverted while
	// the run's steps are still wanted.
	Digests map[uint32]uint32
}

// note records a report of a run, and says whether the stream lacks it.
func (e *endedRuns) note(ctx context.Context, now, end int64, key, content uint64) (isNew bool, err error) {
	if end < now-horizon-hour || end > now+hour {
		return true, nil
	}
	h := e.hours[end/hour]
	if h == nil {
		name := fmt.Sprint("ended.", end/hour%slots)
		h = &endedHour{checkpoint: newCheckpoint[endedDigests](e.scraper.streams, e.scraper.Cluster, name)}
		if h.endedDigests, err = h.checkpoint.load(ctx); err != nil {
			return false, err
		}
		if h.Generation != e.generation || h.Hour != end/hour {
			h.endedDigests = endedDigests{e.generation, end / hour, map[uint32]uint32{}}
		}
		e.hours[end/hour] = h
	}
	h.used = true
	before, known := h.Digests[uint32(key)]
	if known && (before == uint32(content) || before == ^uint32(content)) {
		return false, nil
	}
	if known || len(h.Digests) < mostInAnHour {
		h.Digests[uint32(key)], h.changed = uint32(content), true
	}
	return true, nil
}

// lacksSteps reports whether a run that has been noted was published without its steps.
func (e *endedRuns) lacksSteps(end int64, key, content uint64) bool {
	h := e.hours[end/hour]
	return h != nil && h.Digests[uint32(key)] == ^uint32(content)
}

// setLacksSteps does nothing for a run that is not remembered.
func (e *endedRuns) setLacksSteps(end int64, key, content uint64, lacks bool) {
	if lacks {
		content = ^content
	}
	if h := e.hours[end/hour]; h != nil {
		if before, known := h.Digests[uint32(key)]; known && before != uint32(content) {
			h.Digests[uint32(key)], h.changed = uint32(content), true
		}
	}
}

// save also lets go of the hours that the last query did not touch.
func (e *endedRuns) save(ctx context.Context) error {
	for at, h := range e.hours {
		var err error
		if h.changed {
			err = h.checkpoint.save(ctx, h.endedDigests)
		}
		moved := errors.Is(err, stream.ErrCheckpointMoved)
		if err != nil && !moved {
			return err
		}
		if moved || !h.used {
			delete(e.hours, at)
		}
		h.used, h.changed = false, false
	}
	return nil
}
