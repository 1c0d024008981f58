package backup

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// HasSnapshots reports whether the archive is of format 1, which holds the streams as NATS's
// own snapshots. Only a server at least as new as the one that took them can read those.
func (a *Archive) HasSnapshots() bool { return a.Format < 2 }

func (a *Archive) readSnapshot(name string, use func(io.Reader) error) error {
	member, err := a.members.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	return use(member)
}

// Unpack loads the archive's snapshots into a scratch server, and returns its contents, which any
// server can take. Format 1 backed up damaged streams without complaint, so it looks for losses.
func (a *Archive) Unpack(ctx context.Context, scratch *stream.Streams, acceptLoss bool) (stream.Contents, error) {
	contents := a.Contents()
	var manifest struct{ Streams map[string]json.RawMessage }
	if err := json.Unmarshal(a.manifest, &manifest); err != nil {
		return contents, err
	}
	for _, name := range stream.Names {
		err := a.readSnapshot(name, func(r io.Reader) error {
			return scratch.LoadSnapshot(ctx, manifest.Streams[name], r)
		})
		if err != nil {
			return contents, fmt.Errorf("reading the snapshot of stream %s: %w", name, err)
		}
	}
	if _, err := scratch.Ensure(ctx); err != nil {
		return contents, err
	}
	present := map[string]stream.Sequences{}
	for _, name := range stream.Names {
		inventory, err := scratch.Inventory(ctx, name)
		if err != nil {
			return contents, err
		}
		var spans []stream.Span
		err = eachSurvivor(ctx, scratch, inventory, func(record schemas.Record) {
			spans = append(spans, stream.Span{record.Sequence, record.Sequence})
		})
		if err != nil {
			return contents, err
		}
		present[name] = present[name].Union(spans...)
		contents.Last[name] = max(contents.Last[name], inventory.Last)
		all := stream.Sequences{}.Union(stream.Span{1, contents.Last[name]})
		lost := all.Without(present[name].Union(inventory.Gaps...))
		if len(lost) == 0 {
			continue
		}
		if !acceptLoss {
			return contents, fmt.Errorf("%w: stream %s had lost %s when this backup was taken. "+
				"Use an earlier backup, or run `sluice salvage FILE` where it came from; "+
				"--accept-loss restores the rest",
				schemas.ErrLoss, name, lost)
		}
		contents.Checkpoints = nil // they vouch for what is lost, so the scrapers must fetch it again
	}
	contents.Records = func(name string) iter.Seq2[schemas.Record, error] {
		return recordsIn(ctx, scratch, name, present[name])
	}
	return contents, nil
}

// eachSurvivor visits, in order, every message of a stream that can still be read.
func eachSurvivor(
	ctx context.Context, streams *stream.Streams, inventory stream.Inventory, visit func(schemas.Record),
) error {
	for _, span := range (stream.Sequences{}).Union(stream.Span{1, inventory.Last}).Without(inventory.Missing) {
		rest := span.In(inventory.Stream)
		for lost := true; lost; {
			lost = false
			for record, err := range streams.Records(ctx, rest) {
				if err == nil {
					visit(record)
				} else if rest.After, lost = stream.LostSequence(err); !lost {
					return err
				}
			}
		}
	}
	return nil
}

// recordsIn yields the records that have the given sequences.
func recordsIn(
	ctx context.Context, streams *stream.Streams, name string, sequences stream.Sequences,
) iter.Seq2[schemas.Record, error] {
	return func(yield func(schemas.Record, error) bool) {
		for _, span := range sequences {
			for record, err := range streams.Records(ctx, span.In(name)) {
				if !yield(record, err) || err != nil {
					return
				}
			}
		}
	}
}
