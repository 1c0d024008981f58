package stream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/zeebo/xxh3"
)

// ErrCheckpointMoved means that a checkpoint changed after it was read: another
// scraper saved it, or the cluster was forgotten.
var ErrCheckpointMoved = errors.New("the checkpoint has moved")

// errTorn means that a checkpoint's parts are not those that its key lists. That takes
// two scrapers that save at the same instant, or a damaged disk.
var errTorn = errors.New("the checkpoint's parts do not belong together")

// partsInfix precedes the slot and the number in the key of a checkpoint's part.
const partsInfix = "._part-"

// partList stands at the key of a checkpoint that is too large for one message. Saves
// use two slots in turn, so the parts in force are untouched until the list is replaced.
type partList struct {
	Slot   int    `json:"slot"`
	Parts  int    `json:"parts"`
	Digest uint64 `json:"digest"`
}

func (l partList) key(checkpoint string, part int) string {
	return fmt.Sprintf("%s%s%d-%d", checkpoint, partsInfix, l.Slot, part)
}

// listIn reads a key's value as a list of parts. A compressed value is never JSON.
func listIn(entry jetstream.KeyValueEntry) (list partList, isList bool) {
	isList = json.Unmarshal(entry.Value(), &list) == nil
	return list, isList
}

// Checkpoint returns a cluster's named checkpoint and its revision, or nil and
// 0 if there is none.
func (s *Streams) Checkpoint(ctx context.Context, cluster, name string) (value []byte, revision uint64, err error) {
	value, revision, err = s.readCheckpoint(ctx, cluster+"."+name)
	if errors.Is(err, errTorn) || err == nil && revision == 0 {
		return nil, 0, nil // a scraper without a checkpoint fetches everything again
	}
	if err == nil {
		value, err = decompressor().DecodeAll(value, nil)
	}
	if err != nil {
		return nil, 0, fmt.Errorf("reading checkpoint %s of %s: %w", name, cluster, err)
	}
	return value, revision, nil
}

// readCheckpoint returns a key's compressed value. The revision is also set with errTorn.
func (s *Streams) readCheckpoint(ctx context.Context, key string) (value []byte, revision uint64, err error) {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return nil, 0, err
	}
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, err
	}
	list, isList := listIn(entry)
	if !isList {
		return entry.Value(), entry.Revision(), nil
	}
	for i := range list.Parts {
		part, err := bucket.Get(ctx, list.key(key, i))
		if errors.Is(err, jetstream.ErrKeyNotFound) {
			break
		}
		if err != nil {
			return nil, 0, err
		}
		value = append(value, part.Value()...)
	}
	if xxh3.Hash(value) != list.Digest {
		return nil, entry.Revision(), errTorn
	}
	return value, entry.Revision(), nil
}

// SaveCheckpoint replaces the checkpoint that was read at a revision, and
// returns the new revision.
func (s *Streams) SaveCheckpoint(
	ctx context.Context, cluster, name string, value []byte, revision uint64,
) (uint64, error) {
	key := cluster + "." + name
	if revision == 0 {
		if _, torn, err := s.readCheckpoint(ctx, key); errors.Is(err, errTorn) {
			revision = torn
		}
	}
	revision, err := s.writeCheckpoint(ctx, key, compressor().EncodeAll(value, nil), revision)
	if err != nil {
		return 0, fmt.Errorf("saving checkpoint %s of %s: %w", name, cluster, err)
	}
	return revision, nil
}

func (s *Streams) writeCheckpoint(ctx context.Context, key string, value []byte, revision uint64) (uint64, error) {
	bucket, err := s.bucket(ctx)
	if err == nil && len(value) > s.partBytes() {
		value, err = s.writeParts(ctx, bucket, key, value, revision)
	}
	if err == nil {
		revision, err = bucket.Update(ctx, key, value, revision)
	}
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		err = ErrCheckpointMoved
	}
	return revision, err
}

// writeParts stores a value in the slot that is not in force, and returns the list of its parts.
func (s *Streams) writeParts(
	ctx context.Context, bucket jetstream.KeyValue, key string, value []byte, revision uint64,
) ([]byte, error) {
	list := partList{Digest: xxh3.Hash(value)}
	switch entry, err := bucket.Get(ctx, key); {
	case errors.Is(err, jetstream.ErrKeyNotFound):
	case err != nil:
		return nil, err
	case entry.Revision() != revision:
		return nil, ErrCheckpointMoved
	default:
		inForce, _ := listIn(entry)
		list.Slot = 1 - inForce.Slot
	}
	for part := range slices.Chunk(value, s.partBytes()) {
		if _, err := bucket.Put(ctx, list.key(key, list.Parts), part); err != nil {
			return nil, err
		}
		list.Parts++
	}
	return json.Marshal(list)
}

// Checkpoints returns every cluster's checkpoints by key, compressed.
func (s *Streams) Checkpoints(ctx context.Context) (map[string][]byte, error) {
	stream, err := s.js.Stream(ctx, checkpointStream)
	if err != nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(checkpointPrefix+">"))
	if err != nil {
		return nil, err
	}
	values := map[string][]byte{}
	for subject := range maps.Keys(info.State.Subjects) {
		key := strings.TrimPrefix(subject, checkpointPrefix)
		if strings.HasPrefix(key, ownKeys+".") || strings.Contains(key, partsInfix) {
			continue
		}
		value, _, err := s.readCheckpoint(ctx, key)
		if err != nil && !errors.Is(err, errTorn) {
			return nil, err
		}
		if len(value) > 0 {
			values[key] = value
		}
	}
	return values, nil
}
