// Package gpumetrics follows a cluster's runs in the jobs stream, whether they
// were scraped or imported, and publishes what monitoring saw of each. It reads
// from a checkpoint of its own, so its delays and failures do not hold up accounting.
package gpumetrics

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/zeebo/xxh3"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// checkpointName holds the last sequence that is done, then a hash of the source's identity.
	checkpointName = "measure"
	defaultDelay   = 2 * time.Minute
	// maxInterval is the longest pause between looks at the stream, while all is well.
	maxInterval = time.Minute
	// batchRuns is about how many runs are measured between two checkpoints.
	batchRuns = 20_000
	// clockSkew is how far a run's end may be after the arrival of its report, in seconds.
	clockSkew = 15 * 60
	// minRunPerSuspended is how many times longer than its suspensions a run must have run to be measured.
	minRunPerSuspended = 20
)

// Source is a cluster's monitoring system.
type Source interface {
	// Measure returns a measurement for each run of which it has enough samples.
	Measure(ctx context.Context, runs []schemas.MonitoredRun) ([]*schemas.Measurement, error)
	// Identity changes with any setting that may change an answer. Every run is
	// then measured again.
	Identity() string
}

// Measurer measures one cluster. Two of them at once do no harm.
type Measurer struct {
	Streams *stream.Streams
	Rates   *settings.Follower
	Cluster string
	Source  Source
	// Delay is how long after its end a run is measured; zero for two minutes.
	Delay time.Duration
	// Again starts from the first run, whatever has been measured.
	Again bool
	Log   *slog.Logger
}

// Counts are the runs that were asked about, and those that got a measurement.
type Counts struct{ Asked, Measured int }

func (m *Measurer) delay() time.Duration { return cmp.Or(m.Delay, defaultDelay) }

// Run measures until the context ends. After a failure it logs the cause and tries again.
func (m *Measurer) Run(ctx context.Context) {
	interval := min(m.delay(), maxInterval)
	retries := backoff.NewExponentialBackOff()
	retries.InitialInterval, retries.MaxInterval = interval, 10*interval
	for ctx.Err() == nil {
		pause := interval
		if _, err := m.Once(ctx); err == nil {
			retries.Reset()
		} else if ctx.Err() == nil {
			m.Log.Warn("measuring will be tried again", "cluster", m.Cluster, "error", err)
			pause = retries.NextBackOff()
		}
		sleep(ctx, pause)
	}
}

// Once measures the runs that the stream has now, waiting for those that have
// only just ended. Then it measures those of the open runs that are due.
func (m *Measurer) Once(ctx context.Context) (counts Counts, err error) {
	last, err := m.Streams.LastSequence(ctx, stream.JobsStream)
	for done := uint64(0); err == nil && done < last; {
		if done, err = m.step(ctx, last, &counts); errors.Is(err, stream.ErrCheckpointMoved) {
			done, err = 0, nil
		}
	}
	if err == nil && last > 0 {
		err = m.measureOpen(ctx, &counts)
	}
	return counts, err
}

// step measures one batch, and returns the sequence up to which all is done.
func (m *Measurer) step(ctx context.Context, last uint64, counts *Counts) (uint64, error) {
	saved, revision, err := m.Streams.Checkpoint(ctx, m.Cluster, checkpointName)
	if err != nil {
		return 0, err
	}
	identity := binary.BigEndian.AppendUint64(nil, xxh3.HashString(m.Source.Identity()))
	var done uint64
	if sequence, same := bytes.CutSuffix(saved, identity); same && !m.Again {
		done, _ = binary.Uvarint(sequence)
	}
	open, err := m.loadOpenRuns(ctx)
	if err != nil {
		return 0, err
	}
	if done == 0 {
		open.changed = len(open.byKey) > 0
		clear(open.byKey)
	}
	runs, through, err := m.collect(ctx, done, last, open)
	if err != nil || through == done {
		return last, err
	}
	if len(runs) > 0 {
		latest := slices.MaxFunc(runs, func(a, b schemas.MonitoredRun) int { return cmp.Compare(a.End, b.End) })
		sleep(ctx, time.Until(time.Unix(latest.End, 0).Add(m.delay())))
		if err := m.measure(ctx, runs, nil, counts); err != nil {
			return 0, err
		}
	}
	if err := m.saveOpenRuns(ctx, open); err != nil {
		return 0, err
	}
	// The checkpoint moves only now that the stream has the measurements.
	saved = append(binary.AppendUvarint(nil, through), identity...)
	if _, err := m.Streams.SaveCheckpoint(ctx, m.Cluster, checkpointName, saved, revision); err != nil {
		return 0, err
	}
	m.Again = false
	return through, nil
}

// collect returns a batch of the ended runs in (after, last], and the sequence up to
// which it has read the stream. It brings the open runs up to there.
func (m *Measurer) collect(
	ctx context.Context, after, last uint64, open *openRuns,
) (_ []schemas.MonitoredRun, through uint64, err error) {
	book, err := m.Rates.Current(ctx)
	if err != nil {
		return nil, 0, err
	}
	converter := convert.New(book)
	byKey := map[schemas.RunKey]schemas.MonitoredRun{}
	// The scan reads past other clusters' messages too, so it counts as having reached the end unless it stops early.
	through = max(after, last)
	unread := stream.Range{Stream: stream.JobsStream, Cluster: m.Cluster, After: after, Through: last}
	for message, err := range m.Streams.Scan(ctx, unread) {
		if err != nil {
			return nil, 0, err
		}
		if book.Undone(message.Change) {
			continue
		}
		_, err = message.ReadBatch(func(job *schemas.Job, _ uint64) {
			if job.End > message.Received+clockSkew || job.Validate() != nil {
				return
			}
			run := converter.Run(m.Cluster, job)
			monitored, ok := measurable(run)
			if ok && job.End != 0 {
				byKey[run.Key] = monitored
			}
			open.follow(monitored, run.Reach, ok && job.End == 0)
		})
		if errors.Is(err, schemas.ErrIncompatible) { // The worker reports other faults, in rejects.
			return nil, 0, err
		}
		if len(byKey) >= batchRuns {
			through = message.Sequence
			break
		}
	}
	return slices.Collect(maps.Values(byKey)), through, nil
}

// measurable describes a run for the source. It returns false if the run's samples could not be told from others'.
func measurable(run schemas.Run) (schemas.MonitoredRun, bool) {
	count := func(n *uint32) int {
		if n == nil {
			return 0
		}
		return int(*n)
	}
	job := run.Job
	monitored := schemas.MonitoredRun{
		Key: run.Key, JobID: run.Key.ID, Start: run.Start, End: run.Until,
		CPUs: count(run.CPUs), Nodes: count(run.NodeCount),
	}
	if run.GPUs != nil {
		monitored.GPUs = int(math.Ceil(*run.GPUs)) // monitoring sees all of a shared GPU
	}
	if run.Key.Task != schemas.NoTask {
		// Some of Slurm's dumps lack a task's own id, and Grid Engine's tasks have none.
		if monitored.JobID = job.JobId; job.JobId == 0 || job.Traits().Has(schemas.TraitTasksShareID) {
			return monitored, false
		}
	}
	// `sacct --truncate` may have cut the record at midnight, and a piece must not stand for the whole run.
	if job.EndEdge != schemas.Edge_EDGE_NONE {
		return monitored, false
	}
	if job.StartEdge != schemas.Edge_EDGE_NONE {
		monitored.Start = min(run.Start, max(job.Submit, job.Eligible))
	}
	// No record says when a run was suspended, and samples of that time would look like waste.
	return monitored, run.Start != 0 && run.Elapsed() > minRunPerSuspended*job.Suspended
}

// measure publishes what the source saw of some runs. seenUntil has the ends of those that are still open.
func (m *Measurer) measure(
	ctx context.Context, runs []schemas.MonitoredRun, seenUntil map[schemas.RunKey]int64, counts *Counts,
) error {
	measurements, err := m.Source.Measure(ctx, runs)
	if err != nil {
		return err
	}
	publisher := m.Streams.Publisher(ctx, m.Cluster)
	for _, measurement := range measurements {
		if until, isOpen := seenUntil[measurement.Key()]; isOpen {
			measurement.SeenUntil, measurement.FetchedMs = until, until*1000
		}
		if err := publisher.Measurement(measurement); err != nil {
			return err
		}
	}
	counts.Asked, counts.Measured = counts.Asked+len(runs), counts.Measured+len(measurements)
	return publisher.Flush()
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
