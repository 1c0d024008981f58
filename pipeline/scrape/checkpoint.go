package scrape

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"math/rand/v2"

	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// checkpoint is one named value in JetStream, at the revision last read or saved.
type checkpoint[T any] struct {
	streams       *stream.Streams
	cluster, name string
	revision      uint64
}

// progressName is the name of a cluster's main checkpoint.
const progressName = "jobs"

func newCheckpoint[T any](streams *stream.Streams, cluster, name string) *checkpoint[T] {
	return &checkpoint[T]{streams: streams, cluster: cluster, name: name}
}

// load returns the zero value if there is no checkpoint.
func (c *checkpoint[T]) load(ctx context.Context) (value T, err error) {
	var encoded []byte
	if encoded, c.revision, err = c.streams.Checkpoint(ctx, c.cluster, c.name); err != nil || c.revision == 0 {
		return value, err
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&value); err != nil {
		return value, fmt.Errorf("checkpoint %s of %s: %w", c.name, c.cluster, err)
	}
	return value, nil
}

func (c *checkpoint[T]) save(ctx context.Context, value T) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	revision, err := c.streams.SaveCheckpoint(ctx, c.cluster, c.name, encoded.Bytes(), c.revision)
	if err == nil {
		c.revision = revision
	}
	return err
}

// state is what a scraper knows to be in the stream. Between steps it equals the checkpoints.
type state struct {
	progress progress
	main     *checkpoint[progress]
	open     *openRuns
	ended    *endedRuns
}

// loadState makes the state agree with the checkpoints.
func (s *Scraper) loadState(ctx context.Context) error {
	m := &state{main: newCheckpoint[progress](s.streams, s.Cluster, progressName)}
	var err error
	if m.progress, err = m.main.load(ctx); err != nil {
		return err
	}
	if s.state != nil && s.state.main.revision == m.main.revision {
		return nil
	}
	if m.main.revision == 0 {
		// Saved before anything is published, so that a `forget` makes the next save fail.
		m.progress.Generation = rand.Uint64()
		if err := m.main.save(ctx, m.progress); err != nil {
			return err
		}
	}
	s.width.seconds = cmp.Or(s.width.seconds, m.progress.Width, firstWindow)
	m.ended = &endedRuns{scraper: s, generation: m.progress.Generation, hours: map[int64]*endedHour{}}
	if m.open, err = loadOpenRuns(ctx, s, m.progress.Generation); err == nil {
		s.state = m
	}
	return err
}

// commit saves the state. Call it only once the stream has acknowledged all
// that the state records as published.
func (m *state) commit(ctx context.Context) error {
	if err := m.open.save(ctx); err != nil {
		return err
	}
	if err := m.ended.save(ctx); err != nil {
		return err
	}
	return m.main.save(ctx, m.progress)
}
