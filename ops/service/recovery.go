package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/pipeline/backup"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// BackUp writes a backup, unless the streams or the ledger show that something is lost.
func (s *Stores) BackUp(ctx context.Context, w io.Writer) (backup.Manifest, error) {
	// A database that is out of reach is no reason to go without a backup.
	if err := s.Verify(ctx); errors.Is(err, schemas.ErrLoss) {
		return backup.Manifest{}, err
	} else if err != nil {
		s.Log.Warn("the streams could not be compared with the database", "error", err)
	}
	streams, err := s.ensuredStreams(ctx)
	if err != nil {
		return backup.Manifest{}, err
	}
	return backup.Take(ctx, streams, w)
}

// Restore fills empty streams from a backup, and frees an empty database for them.
// acceptLoss lets through a backup of format 1 that was taken of a damaged stream.
func (s *Stores) Restore(ctx context.Context, archive *backup.Archive, acceptLoss bool) error {
	streams, err := s.connect(ctx)
	if err != nil {
		return err
	}
	if err := streams.CheckEmpty(ctx); err != nil {
		return err
	}
	contents := archive.Contents()
	if archive.HasSnapshots() {
		scratch, discard, err := scratchStreams(ctx)
		if err != nil {
			return fmt.Errorf("starting a server to read a backup of format 1: %w", err)
		}
		defer discard()
		if contents, err = archive.Unpack(ctx, scratch, acceptLoss); err != nil {
			return err
		}
	}
	if s.HasLedger() {
		ledger, err := s.Ledger(ctx)
		if err == nil {
			err = ledger.Release(ctx)
		}
		if err != nil {
			return err
		}
	}
	return streams.Replace(ctx, contents)
}

// scratchStreams starts a NATS server in a temporary folder.
func scratchStreams(ctx context.Context) (streams *stream.Streams, discard func(), err error) {
	dir, err := os.MkdirTemp("", "sluice-restore-")
	if err != nil {
		return nil, nil, err
	}
	scratch := &Stores{DataDir: func() (string, error) { return dir, nil }}
	discard = func() { _, _ = scratch.Close(), os.RemoveAll(dir) }
	if streams, err = scratch.connect(ctx); err != nil {
		discard()
	}
	return streams, discard, err
}

// PlanSalvage finds what is left in both stores. It changes neither.
func (s *Stores) PlanSalvage(ctx context.Context) (*backup.Salvage, error) {
	if !s.HasLedger() {
		return nil, errors.New("a salvage needs the database; set SLUICE_CLICKHOUSE_URL")
	}
	streams, err := s.Streams(ctx)
	if err != nil {
		return nil, err
	}
	ledger, err := s.Ledger(ctx)
	if err != nil {
		return nil, err
	}
	salvage, err := backup.PlanSalvage(ctx, streams, ledger)
	if engine := s.Engine(); err == nil && engine != nil && engine.NotedChange() == embedded.Altered {
		salvage.Doubt = errors.New("the database's files changed while it was stopped")
	}
	return salvage, err
}

// Replace puts a salvage's archive in place of the streams, and empties the database for them.
func (s *Stores) Replace(ctx context.Context, salvage *backup.Salvage, archive *backup.Archive) error {
	if err := salvage.CheckCurrent(ctx); err != nil {
		return err
	}
	if err := s.OpenedStreams().Replace(ctx, archive.Contents()); err != nil {
		return err
	}
	// The database goes last. Until here, it is a second copy of what the archive has taken from it.
	return s.OpenedLedger().Reset(ctx)
}
