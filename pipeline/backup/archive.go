package backup

import (
	"archive/zip"
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Archive is a backup that was found whole and readable.
type Archive struct {
	Manifest
	members     *zip.Reader
	manifest    []byte
	checkpoints map[string][]byte
}

// OpenFile is Open for a file, which must stay open while the archive is used.
func OpenFile(file *os.File) (*Archive, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	archive, err := Open(file, info.Size())
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name(), err)
	}
	return archive, nil
}

// Open reads a backup through, so that damage shows before anything changes.
func Open(r io.ReaderAt, size int64) (*Archive, error) {
	a := &Archive{checkpoints: map[string][]byte{}}
	var err error
	if a.members, err = zip.NewReader(r, size); err == nil {
		a.manifest, err = a.readMember(manifestMember)
	}
	if err != nil {
		return nil, fmt.Errorf("not a backup of sluice, or not a whole one: %w", err)
	}
	// Whatever else a later manifest holds, its format is read.
	decodeErr := json.Unmarshal(a.manifest, &a.Manifest)
	if err := schemas.CheckFormat("the backup", a.Format); err != nil {
		return nil, err
	}
	if decodeErr != nil {
		return nil, fmt.Errorf("the backup's manifest: %w", decodeErr)
	}
	for _, member := range a.members.File {
		if key, isCheckpoint := strings.CutPrefix(member.Name, checkpointMembers); isCheckpoint {
			if a.checkpoints[key], err = a.readMember(member.Name); err != nil {
				return nil, fmt.Errorf("the backup is damaged in %s: %w", member.Name, err)
			}
		}
	}
	if !a.HasSnapshots() && !slices.Equal(a.Checkpoints, slices.Sorted(maps.Keys(a.checkpoints))) {
		return nil, errors.New("the backup is damaged: its checkpoints are not those that its manifest lists")
	}
	for _, name := range stream.Names {
		_, listed := a.Streams[name]
		err := a.verify(name)
		if !listed || errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("the backup lacks stream %s", name)
		}
		if err != nil {
			return nil, fmt.Errorf("the backup is damaged in %s: %w", name, err)
		}
	}
	return a, nil
}

// readMember does not trust a member's stated size, as fs.ReadFile would.
func (a *Archive) readMember(name string) ([]byte, error) {
	member, err := a.members.Open(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return io.ReadAll(member)
}

// verify reads a stream's member to its end, where the ZIP reader compares its checksum.
func (a *Archive) verify(name string) error {
	if a.HasSnapshots() {
		return a.readSnapshot(name, func(r io.Reader) error { _, err := io.Copy(io.Discard, r); return err })
	}
	var count, last uint64
	for record, err := range a.records(name) {
		if err != nil {
			return err
		}
		if record.Sequence <= last {
			return fmt.Errorf("message %d follows message %d", record.Sequence, last)
		}
		count, last = count+1, record.Sequence
	}
	if state := a.Streams[name].State; count != state.Messages || last > state.Last {
		return fmt.Errorf("it has %d messages, and its manifest says %d", count, state.Messages)
	}
	return nil
}

// Contents returns what an archive without snapshots holds.
func (a *Archive) Contents() stream.Contents {
	contents := stream.Contents{Checkpoints: a.checkpoints, Records: a.records, Last: map[string]uint64{}}
	for name, summary := range a.Streams {
		contents.Last[name] = summary.State.Last
	}
	return contents
}

func (a *Archive) records(name string) iter.Seq2[schemas.Record, error] {
	return func(yield func(schemas.Record, error) bool) {
		member, err := a.members.Open(messageMembers + name)
		if err != nil {
			yield(schemas.Record{}, err)
			return
		}
		defer member.Close()
		for reader := bufio.NewReader(member); ; {
			record, err := stream.ReadRecord(reader)
			if errors.Is(err, io.EOF) || !yield(record, err) || err != nil {
				return
			}
		}
	}
}
