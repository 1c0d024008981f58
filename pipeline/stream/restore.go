package stream

import (
	"archive/zip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// restoringKey marks a stream whose restore has not finished. It has no id yet,
// so nothing reads it, and another restore may replace it.
const restoringKey = "sluice.restoring"

// Archive is a backup that was found whole and readable.
type Archive struct {
	Manifest
	members *zip.Reader
}

// OpenArchive reads a backup through, so that damage shows before anything changes.
func OpenArchive(r io.ReaderAt, size int64) (*Archive, error) {
	a := new(Archive)
	var manifest []byte
	var err error
	if a.members, err = zip.NewReader(r, size); err == nil {
		manifest, err = fs.ReadFile(a.members, manifestMember)
	}
	if err != nil {
		return nil, fmt.Errorf("not a backup of sluice, or not a whole one: %w", err)
	}
	// Whatever else a later manifest holds, its format is read.
	decodeErr := json.Unmarshal(manifest, &a.Manifest)
	if err := schemas.CheckFormat("the backup", a.Format); err != nil {
		return nil, err
	}
	if decodeErr != nil {
		return nil, fmt.Errorf("the backup's manifest: %w", decodeErr)
	}
	for _, name := range eventStreams {
		if _, err := fs.Stat(a.members, name); err != nil || a.Streams[name].Config.Name != name {
			return nil, fmt.Errorf("the backup lacks stream %s", name)
		}
	}
	for _, member := range a.members.File {
		err := a.read(member.Name, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err })
		if err != nil {
			return nil, fmt.Errorf("the backup is damaged in %s: %w", member.Name, err)
		}
	}
	return a, nil
}

func (a *Archive) read(name string, use func(io.Reader) error) error {
	member, err := a.members.Open(name)
	if err != nil {
		return err
	}
	defer member.Close()
	return use(member)
}

// CheckEmpty fails if a restore would destroy events.
func (s *Streams) CheckEmpty(ctx context.Context) error {
	unfinished := false
	var refusal error
	for _, name := range eventStreams {
		stream, err := s.js.Stream(ctx, name)
		if errors.Is(err, jetstream.ErrStreamNotFound) {
			continue
		}
		if err != nil {
			return fmt.Errorf("opening stream %s: %w", name, err)
		}
		info := stream.CachedInfo()
		if unfinished = unfinished || info.Config.Metadata[restoringKey] != ""; info.State.Msgs > 0 {
			refusal = fmt.Errorf("stream %s is not empty; restore into a new data folder, or a NATS without sluice's streams", name)
		}
	}
	if unfinished {
		return nil
	}
	return refusal
}

// Restore fills empty streams from a backup. They get new ids: a database that
// was filled from the old ones may be ahead of the backup, and must be refused.
func (s *Streams) Restore(ctx context.Context, archive *Archive) error {
	if err := s.CheckEmpty(ctx); err != nil {
		return err
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		err := s.whileConnected(ctx, func(ctx context.Context) error { return s.replaceStreams(ctx, archive) })
		if attempt == attempts || !errors.Is(err, errConnectionLost) {
			return err
		}
	}
}

var errConnectionLost = errors.New("the connection to NATS was lost")

// whileConnected ends work as soon as the connection is cut, since no reply would come.
func (s *Streams) whileConnected(ctx context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	cut := s.conn.StatusChanged(nats.RECONNECTING)
	defer s.conn.RemoveStatusListener(cut)
	go func() {
		select {
		case <-cut:
			cancel(errConnectionLost)
		case <-ctx.Done():
		}
	}()
	err := work(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (s *Streams) replaceStreams(ctx context.Context, archive *Archive) error {
	for _, name := range append([]string{checkpointStream}, eventStreams...) {
		if err := s.js.DeleteStream(ctx, name); err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("replacing stream %s: %w", name, err)
		}
	}
	var configs []jetstream.StreamConfig
	for _, name := range eventStreams {
		image := archive.Streams[name]
		image.Config.Replicas, image.Config.Placement = s.replicas, nil
		image.Config.Metadata = map[string]string{restoringKey: "1"}
		if err := archive.read(name, func(snapshot io.Reader) error { return s.upload(ctx, image, snapshot) }); err != nil {
			return fmt.Errorf("restoring stream %s: %w", name, err)
		}
		configs = append(configs, image.Config)
	}
	if err := s.restoreCheckpoints(ctx, archive); err != nil {
		return fmt.Errorf("restoring the checkpoints: %w", err)
	}
	for _, config := range configs {
		config.Metadata = map[string]string{idKey: rand.Text(), formatKey: strconv.Itoa(archive.Format)}
		if _, err := s.js.UpdateStream(ctx, config); err != nil {
			return fmt.Errorf("naming stream %s: %w", config.Name, err)
		}
	}
	return nil
}

func (s *Streams) restoreCheckpoints(ctx context.Context, archive *Archive) error {
	if err := s.ensureCheckpoints(ctx); err != nil {
		return err
	}
	for _, member := range archive.members.File {
		key, isCheckpoint := strings.CutPrefix(member.Name, checkpointMembers)
		if !isCheckpoint {
			continue
		}
		value, err := fs.ReadFile(archive.members, member.Name)
		if err == nil {
			_, err = s.js.Publish(ctx, checkpointPrefix+key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
