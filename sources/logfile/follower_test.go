package logfile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/logfile"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

// Rotation and truncation are tested with real records, in package gridengine.

func idIn(line string) (uint64, error) { return strconv.ParseUint(strings.TrimSpace(line[1:]), 10, 64) }

// startsAndEnds is a daily log in which "S7" starts job 7 and "E7" ends it. Its state is the running jobs.
var startsAndEnds = logfile.Log[[]uint64]{
	Daily:    true,
	IsRecord: func(line string) bool { return line[0] != '#' },
	Check:    func(line string) error { _, err := idIn(line); return err },
	Read: func(running *[]uint64, chunk logfile.Chunk, into schemas.Receiver) (err error) {
		for record := range chunk.Records {
			id, fault := idIn(record.Text)
			if record.Text[0] == 'S' {
				*running = append(*running, id)
				continue
			}
			*running = slices.DeleteFunc(*running, func(other uint64) bool { return other == id })
			err = errors.Join(err, fault, into.Job(&schemas.Job{JobId: id, Start: 1, End: 2}))
		}
		return err
	},
	OpenRuns: func(_ context.Context, running *[]uint64, into schemas.Receiver) (err error) {
		for _, id := range *running {
			err = errors.Join(err, into.Job(&schemas.Job{JobId: id, Start: 1}))
		}
		return err
	},
}

type news struct {
	ended, open []uint64
	rejects     int
}

func (n *news) Job(job *schemas.Job) error {
	if job.End == 0 {
		n.open = append(n.open, job.JobId)
	} else {
		n.ended = append(n.ended, job.JobId)
	}
	return nil
}

func (n *news) Reject(*schemas.Reject) error { n.rejects++; return nil }

func TestADailyLogIsReadOnceInOrderOfItsDays(t *testing.T) {
	target := scheduler.Target{Decompress: sources.Decompress}
	target.AccountingFile = t.TempDir()
	write := func(name, text string) {
		require.NoError(t, os.WriteFile(filepath.Join(target.AccountingFile, name), []byte(text), 0o600))
	}
	var cursor []byte
	catchUp := func() (got news) {
		follower, err := logfile.NewFollower(target, startsAndEnds)
		require.NoError(t, err)
		for more := true; more; {
			next, err := follower.Follow(t.Context(), cursor, &got)
			require.NoError(t, err)
			cursor, more = next.Cursor, next.More
		}
		return got
	}
	write("20250102", "# a comment\nE2\nS3\nS4\nE")
	write("20250101", "S1\nS2\nE1\n")
	write("notes", "E99\n")
	assert.Equal(t, news{ended: []uint64{1, 2}, open: []uint64{3, 4}}, catchUp())
	assert.Equal(t, news{open: []uint64{3, 4}}, catchUp())

	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, err := packer.Write([]byte("# a comment\nE2\nS3\nS4\nE3\n"))
	require.NoError(t, errors.Join(err, packer.Close(), os.Remove(filepath.Join(target.AccountingFile, "20250102"))))
	write("20250102.gz", packed.String())
	write("20250103", "")
	write("20250105", "E4\n")
	assert.Equal(t, news{ended: []uint64{3, 4}}, catchUp())

	write("20250105", "")
	assert.Equal(t, 1, catchUp().rejects, "the day's file was emptied")
}

func TestAChangeOfStateIsInEveryScope(t *testing.T) {
	var target scheduler.Target
	target.AccountingFile, target.Accounts, target.Start = t.TempDir(), []string{"lab"}, "2025-01-01T00:00:00Z"
	require.NoError(t, os.WriteFile(filepath.Join(target.AccountingFile, "20240101"), []byte("E1\n"), 0o600))
	log := startsAndEnds
	log.Read = func(_ *[]uint64, _ logfile.Chunk, into schemas.Receiver) error {
		return errors.Join(into.Job(&schemas.Job{JobId: 1, End: 2}),
			into.Job(&schemas.Job{JobId: 2, End: 2, Attempt: schemas.LooseAttempt}))
	}
	follower, err := logfile.NewFollower(target, log)
	require.NoError(t, err)
	var got news
	_, err = follower.Follow(t.Context(), nil, &got)
	require.NoError(t, err)
	assert.Equal(t, []uint64{2}, got.ended)
}
