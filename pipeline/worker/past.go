package worker

import (
	"context"
	"log/slog"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Fill gives an empty database the ledger as it stood at a point, as far as the runs go that waited or ran in
// [from, to), in Unix seconds. It may give it other runs too. It changes nothing in the streams.
func (p Past) Fill(ctx context.Context, into Sink, point Point, from, to int64) error {
	follower := settings.FollowThrough(p.Streams, point.Rates)
	then, err := follower.Current(ctx)
	if err != nil {
		return err
	}
	question := p.question(then, point, from, to)
	plan, err := p.Index.PlanPast(ctx, question)
	if err != nil {
		return err
	}
	sink := partialSink{into, func(cluster string, key schemas.RunKey) bool {
		// A change of state after the period may belong to a run in it.
		return key.Attempt == schemas.LooseAttempt ||
			key.Submit < question.To && !plan.Incomplete[schemas.ClusterRun{Cluster: cluster, Key: key}]
	}}
	s := &session{
		Worker: &Worker{Streams: p.Streams, Sink: sink, Log: slog.New(slog.DiscardHandler)}, follower: follower,
		identity: schemas.Identity{FirstRevision: then.Revision},
	}
	if err := s.rewriteLookups(ctx); err != nil {
		return err
	}
	if err := p.writeCoverage(ctx, into, then, point, plan); err != nil {
		return err
	}
	planned := selection{message: func(m *stream.Message) bool {
		_, found := slices.BinarySearch(plan.Messages, m.Sequence)
		return found
	}}
	return s.replayRanges(ctx, rangesOf(plan.Messages), planned, func(uint64) error { return nil })
}

func (p Past) question(then *rates.Book, point Point, from, to int64) schemas.PastQuestion {
	// A run that was submitted in a repeated hour has a key on either side of it.
	q := schemas.PastQuestion{
		Through: point.Jobs, From: max(from-schemas.MaxClockChange, 0),
		To: min(to+schemas.MaxClockChange, schemas.LatestTime),
	}
	for _, change := range then.History() {
		if !change.HasRuns() || then.Undone(change.Number) == p.Book.Undone(change.Number) {
			continue
		}
		if q.Reversed = append(q.Reversed, change.Number); p.Book.Undone(change.Number) {
			q.Lost = append(q.Lost, change.Number)
		}
	}
	return q
}

// rangesOf returns ranges that hold some sequences, which are in order. Reading past a few other messages costs less
// than starting a range.
func rangesOf(sequences []uint64) (ranges []stream.Range) {
	const mostSkipped = 8
	for _, sequence := range sequences {
		if last := len(ranges) - 1; last >= 0 && sequence-ranges[last].Through <= mostSkipped {
			ranges[last].Through = sequence
		} else {
			ranges = append(ranges, stream.Span{sequence, sequence}.In(stream.JobsStream))
		}
	}
	return ranges
}

// writeCoverage stores what the files proved and each cluster's last scrape, to which its open runs count.
func (p Past) writeCoverage(ctx context.Context, into Sink, then *rates.Book, at Point, plan schemas.PastPlan) error {
	return into.Write(ctx, func(rows schemas.RowWriter) error {
		for _, span := range plan.Spans {
			if !then.Undone(span.Change) {
				rows.FileSpan(&schemas.Provenance{Envelope: span.Envelope}, span.Since, span.Until)
			}
		}
		for cluster, last := range plan.Scraped {
			if err := p.writeLastScrape(ctx, rows, cluster, min(last, at.Jobs)); err != nil {
				return err
			}
		}
		return nil
	})
}

// writeLastScrape reads a scraper's messages backwards, from a sequence to the first that has a successful scrape.
func (p Past) writeLastScrape(ctx context.Context, rows schemas.RowWriter, cluster string, through uint64) error {
	for {
		sequences, err := p.Index.ScraperMessages(ctx, stream.JobsSubject(cluster), through)
		if err != nil || len(sequences) == 0 {
			return err
		}
		for message, err := range p.Streams.JobMessages(ctx, sequences) {
			if err != nil {
				return err
			}
			// A faulty message went to the rejects, and its scrape never counted.
			rest, err := message.ReadBatch(func(*schemas.Job, uint64) {})
			if err == nil && rest.Validate() == nil && rest.Scrape != nil && rest.Scrape.Error == "" {
				rows.Rest(&schemas.Provenance{Envelope: message.Envelope}, &schemas.Batch{Scrape: rest.Scrape})
				return nil
			}
		}
		through = sequences[len(sequences)-1] - 1
	}
}

// partialSink stores only some runs.
type partialSink struct {
	Sink
	keeps func(cluster string, key schemas.RunKey) bool
}

func (s partialSink) Write(ctx context.Context, fill func(schemas.RowWriter) error) error {
	return s.Sink.Write(ctx, func(rows schemas.RowWriter) error { return fill(partialRows{rows, s}) })
}

type partialRows struct {
	schemas.RowWriter
	sink partialSink
}

func (r partialRows) Run(from *schemas.Provenance, run *schemas.Run) {
	if r.sink.keeps(from.Cluster, run.Key) {
		r.RowWriter.Run(from, run)
	}
}

func (r partialRows) Index(from *schemas.Provenance, key schemas.RunKey, entry schemas.IndexEntry) {
	if r.sink.keeps(from.Cluster, key) {
		r.RowWriter.Index(from, key, entry)
	}
}
