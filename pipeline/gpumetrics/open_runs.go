package gpumetrics

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// A run that holds GPUs is also measured while it is open, each time from its start, so that idle GPUs show while they
// can still be freed.

const (
	openCheckpointName = "measure.open"
	// A run is due when it has lasted leastGrowth seconds more than was measured, and an eighth more. However long it
	// runs, its samples are thus fetched some ten times.
	leastGrowth   = 5 * 60
	growthDivisor = 8
)

// openRuns is the checkpoint of the open runs that hold GPUs.
type openRuns struct {
	byKey    map[schemas.RunKey]openRun
	revision uint64
	changed  bool
}

type openRun struct {
	// Run.End is how far it has been measured.
	Run schemas.MonitoredRun
	// Reach is the latest time to which the ledger may count the run without a new report.
	Reach int64
}

func (m *Measurer) loadOpenRuns(ctx context.Context) (*openRuns, error) {
	encoded, revision, err := m.Streams.Checkpoint(ctx, m.Cluster, openCheckpointName)
	open := &openRuns{byKey: map[schemas.RunKey]openRun{}, revision: revision}
	if err != nil || revision == 0 {
		return open, err
	}
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&open.byKey); err != nil {
		return nil, fmt.Errorf("checkpoint %s of %s: %w", openCheckpointName, m.Cluster, err)
	}
	return open, nil
}

func (m *Measurer) saveOpenRuns(ctx context.Context, open *openRuns) error {
	if !open.changed {
		return nil
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(open.byKey); err != nil {
		return err
	}
	_, err := m.Streams.SaveCheckpoint(ctx, m.Cluster, openCheckpointName, encoded.Bytes(), open.revision)
	return err
}

// follow takes the next report of a run. isOpen is false if it has ended or cannot be measured.
func (o *openRuns) follow(run schemas.MonitoredRun, reach int64, isOpen bool) {
	known, found := o.byKey[run.Key]
	switch {
	case isOpen && run.GPUs > 0:
		run.End = max(run.Start, known.Run.End)
		o.byKey[run.Key], o.changed = openRun{run, reach}, true
	case found:
		delete(o.byKey, run.Key)
		o.changed = true
	}
}

// takeDue returns the runs to measure now that the samples reach an instant. It forgets those that can grow no more.
func (o *openRuns) takeDue(sampled int64) (due []schemas.MonitoredRun) {
	for key, open := range o.byKey {
		until, measured := min(sampled, open.Reach), open.Run.End-open.Run.Start
		if until-open.Run.End >= max(leastGrowth, measured/growthDivisor) {
			open.Run.End = until
			due, o.byKey[key], o.changed = append(due, open.Run), open, true
		}
		if until == open.Reach {
			delete(o.byKey, key)
			o.changed = true
		}
	}
	return due
}

func (m *Measurer) measureOpen(ctx context.Context, counts *Counts) error {
	open, err := m.loadOpenRuns(ctx)
	if err != nil {
		return err
	}
	due, seenUntil := open.takeDue(time.Now().Add(-m.delay()).Unix()), map[schemas.RunKey]int64{}
	for _, run := range due {
		seenUntil[run.Key] = run.End
	}
	if err := m.measure(ctx, due, seenUntil, counts); err != nil {
		return err
	}
	// The checkpoint moves only now that the stream has the measurements. If another measurer moved it, so be it.
	if err := m.saveOpenRuns(ctx, open); !errors.Is(err, stream.ErrCheckpointMoved) {
		return err
	}
	return nil
}
