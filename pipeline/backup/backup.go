// Package backup copies the streams to a file, reads such files, and salvages what is left
// of streams that have lost messages.
//
// A backup is a ZIP file of a manifest, the checkpoints, and each stream's messages as
// stream.WriteRecord writes them. It owes nothing to the version of NATS that it came from.
package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// The members of a backup. One of format 1 has a snapshot named for each stream in place of its messages.
const (
	manifestMember    = "sluice-backup.json"
	checkpointMembers = "checkpoints/"
	messageMembers    = "messages/"
)

// Manifest describes a backup.
type Manifest struct {
	Format  int                `json:"format"`
	Taken   time.Time          `json:"taken"`
	Streams map[string]Summary `json:"streams"`
	// Checkpoints lists their keys, since no checksum covers the name of a member. Format 1 has no such list.
	Checkpoints []string `json:"checkpoint_keys"`
}

// Summary describes one stream of a backup.
type Summary struct {
	State struct {
		Messages uint64 `json:"messages"`
		Last     uint64 `json:"last_seq"`
	} `json:"state"`
}

// Messages counts those of one stream.
func (m Manifest) Messages(stream string) uint64 { return m.Streams[stream].State.Messages }

// Take writes all that is needed to rebuild the site, while it runs. It reads every message,
// and fails with schemas.ErrLoss if one is missing or corrupt.
func Take(ctx context.Context, streams *stream.Streams, w io.Writer) (Manifest, error) {
	revision, err := streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return Manifest{}, err
	}
	// Checkpoints go first, so that none vouches for an event that the backup lacks.
	contents := stream.Contents{}
	if contents.Checkpoints, err = streams.Checkpoints(ctx); err != nil {
		return Manifest{}, fmt.Errorf("copying the checkpoints: %w", err)
	}
	if contents.Last, err = lastSequences(ctx, streams); err != nil {
		return Manifest{}, err
	}
	contents.Records = func(name string) iter.Seq2[schemas.Record, error] {
		return streams.Records(ctx, stream.Range{Stream: name, Through: contents.Last[name]})
	}
	for _, name := range stream.Names {
		inventory, err := streams.Inventory(ctx, name)
		if err := errors.Join(err, inventory.Loss()); err != nil {
			return Manifest{}, err
		}
	}
	manifest, err := write(w, contents)
	if err != nil {
		return manifest, err
	}
	return manifest, nothingForgottenAfter(ctx, streams, revision)
}

// lastSequences returns where both streams ended at one instant. A batch of jobs names its
// change in the rates, and a cut-off in the rates names a sequence of the jobs.
func lastSequences(ctx context.Context, streams *stream.Streams) (map[string]uint64, error) {
	for last := (map[string]uint64{}); ; {
		rates, err := streams.LastSequence(ctx, stream.RatesStream)
		if before, read := last[stream.RatesStream]; err != nil || read && before == rates {
			return last, err
		}
		last[stream.RatesStream] = rates
		if last[stream.JobsStream], err = streams.LastSequence(ctx, stream.JobsStream); err != nil {
			return nil, err
		}
	}
}

// nothingForgottenAfter fails if a purge may have taken events from under the
// checkpoints that were copied before it.
func nothingForgottenAfter(ctx context.Context, streams *stream.Streams, revision uint64) error {
	since := stream.Range{Stream: stream.RatesStream, After: revision, Through: stream.Forever - 1}
	for record, err := range streams.Records(ctx, since) {
		if err != nil {
			return err
		}
		if _, isCutOff := stream.CutOff(record); isCutOff {
			return errors.New("a cluster was forgotten during the backup; take it again")
		}
	}
	return nil
}

func write(w io.Writer, contents stream.Contents) (Manifest, error) {
	manifest := Manifest{Format: schemas.FormatVersion, Taken: time.Now().UTC(), Streams: map[string]Summary{}}
	archive := zip.NewWriter(w)
	add := func(name string, fill func(io.Writer) error) error {
		// All but the manifest is compressed already.
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Modified: manifest.Taken, Method: zip.Store})
		if err != nil {
			return err
		}
		return fill(member)
	}
	manifest.Checkpoints = slices.Sorted(maps.Keys(contents.Checkpoints))
	for _, key := range manifest.Checkpoints {
		err := add(checkpointMembers+key, func(w io.Writer) error {
			_, err := w.Write(contents.Checkpoints[key])
			return err
		})
		if err != nil {
			return manifest, err
		}
	}
	for _, name := range stream.Names {
		err := add(messageMembers+name, func(w io.Writer) (err error) {
			manifest.Streams[name], err = writeRecords(w, contents.Records(name), contents.Last[name])
			return err
		})
		if err != nil {
			return manifest, err
		}
	}
	if err := add(manifestMember, func(w io.Writer) error { return json.NewEncoder(w).Encode(manifest) }); err != nil {
		return manifest, err
	}
	return manifest, archive.Close()
}

func writeRecords(w io.Writer, records iter.Seq2[schemas.Record, error], last uint64) (summary Summary, err error) {
	summary.State.Last = last
	for record, err := range records {
		if err == nil {
			err = stream.WriteRecord(w, record)
		}
		if err != nil {
			return summary, err
		}
		summary.State.Messages++
		summary.State.Last = max(last, record.Sequence)
	}
	return summary, nil
}
