package stream

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// A backup is a ZIP file of a manifest, a snapshot named for each stream, and the
// checkpoints.
const (
	manifestMember    = "sluice-backup.json"
	checkpointMembers = "checkpoints/"
)

// eventStreams are in the order of a backup. A cut-off in the rates names a
// sequence of the jobs, which the jobs in the backup must have reached.
var eventStreams = []string{RatesStream, JobsStream}

// Manifest describes a backup.
type Manifest struct {
	Format  int                    `json:"format"`
	Taken   time.Time              `json:"taken"`
	Streams map[string]streamImage `json:"streams"`
}

// Messages counts those of one stream.
func (m Manifest) Messages(stream string) uint64 { return m.Streams[stream].State.Msgs }

// Backup writes all that is needed to rebuild the site, while it runs.
func (s *Streams) Backup(ctx context.Context, w io.Writer) (Manifest, error) {
	manifest := Manifest{Format: schemas.FormatVersion, Taken: time.Now().UTC(), Streams: map[string]streamImage{}}
	revision, err := s.LastSequence(ctx, RatesStream)
	if err != nil {
		return manifest, err
	}
	archive := zip.NewWriter(w)
	member := func(name string) (io.Writer, error) { // all but the manifest is compressed already
		return archive.CreateHeader(&zip.FileHeader{Name: name, Modified: manifest.Taken, Method: zip.Store})
	}
	// Checkpoints go first, so none vouches for an event that the backup lacks.
	if err := s.copyCheckpoints(ctx, member); err != nil {
		return manifest, fmt.Errorf("copying the checkpoints: %w", err)
	}
	for _, name := range eventStreams {
		snapshot, err := member(name)
		if err == nil {
			manifest.Streams[name], err = s.download(ctx, name, snapshot)
		}
		if err == nil {
			err = checkFormat("it", manifest.Streams[name].Config.Metadata[formatKey])
		}
		if err != nil {
			return manifest, fmt.Errorf("copying stream %s: %w", name, err)
		}
	}
	if err := s.nothingForgottenAfter(ctx, revision); err != nil {
		return manifest, err
	}
	last, err := member(manifestMember)
	if err != nil {
		return manifest, err
	}
	return manifest, errors.Join(json.NewEncoder(last).Encode(manifest), archive.Close())
}

// copyCheckpoints goes key by key. A snapshot would leave out any checkpoint that
// is replaced while it is taken.
func (s *Streams) copyCheckpoints(ctx context.Context, member func(name string) (io.Writer, error)) error {
	bucket, err := s.js.Stream(ctx, checkpointStream)
	if err != nil {
		return err
	}
	info, err := bucket.Info(ctx, jetstream.WithSubjectFilter(checkpointPrefix+">"))
	if err != nil {
		return err
	}
	for _, subject := range slices.Sorted(maps.Keys(info.State.Subjects)) {
		checkpoint, err := bucket.GetLastMsgForSubject(ctx, subject)
		if err != nil {
			return err
		}
		if len(checkpoint.Data) == 0 { // deleted by hand
			continue
		}
		w, err := member(checkpointMembers + strings.TrimPrefix(subject, checkpointPrefix))
		if err != nil {
			return err
		}
		if _, err := w.Write(checkpoint.Data); err != nil {
			return err
		}
	}
	return nil
}

// nothingForgottenAfter fails if a purge may have taken events from under the
// checkpoints that were copied before it.
func (s *Streams) nothingForgottenAfter(ctx context.Context, revision uint64) error {
	last, err := s.LastSequence(ctx, RatesStream)
	if err != nil {
		return err
	}
	for message, err := range s.Scan(ctx, Range{Stream: RatesStream, After: revision, Through: last}) {
		if err != nil {
			return err
		}
		if event, err := message.ReadRates(); err == nil && message.Cluster != "" && event.ForgetThrough != nil {
			return fmt.Errorf("cluster %s was forgotten during the backup; take it again", message.Cluster)
		}
	}
	return nil
}
