package deploy_test

import (
	"archive/zip"
	"bytes"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func backUp(t *testing.T, cli *testbed.CLI) string {
	path := filepath.Join(t.TempDir(), "backup.zip")
	cli.Must("backup", path)
	return path
}

// addEveryOtherEvent publishes the kinds of event that the simulated files lack.
func addEveryOtherEvent(t *testing.T, cli *testbed.CLI) {
	streams := streamsOf(t, cli)
	publisher := streams.Publisher(t.Context(), "aspen")
	for run := range strings.Lines(value(cli,
		`SELECT concat(toUnixTimestamp(submit_time), ' ', key_id, ' ', key_task) FROM ledger
		WHERE cluster = 'aspen' AND gpus > 0 AND ended ORDER BY submit_time, key_id, key_task LIMIT 20`)) {
		var key [3]int64
		for i, field := range strings.Fields(run) {
			key[i], _ = strconv.ParseInt(field, 10, 64)
		}
		require.NoError(t, publisher.Measurement(&schemas.Measurement{
			Submit: key[0], KeyId: uint64(key[1]), KeyTask: key[2], FetchedMs: 1,
			GpuUtilization: &schemas.Statistic{Mean: 0.25, Peak: 1},
		}))
	}
	require.NoError(t,
		publisher.Reject(&schemas.Reject{Source: "jobs.txt", Line: 3, Reason: "no job id", Record: []byte("|ada")}))
	require.NoError(t, publisher.Priority(&schemas.Priority{JobId: 1, At: siteEnd.Unix(), Total: 100}))
	require.NoError(t, publisher.Scrape(&schemas.Scrape{AtMs: siteEnd.UnixMilli(), IntervalSeconds: 60}))
	_, err := streams.SaveCheckpoint(t.Context(), "aspen", "example", []byte("kept"), 0)
	require.NoError(t, err)
	cli.Must("replay")
}

// testRestore takes a site that has forgotten the cluster gone, and its contents.
func testRestore(t *testing.T, old *testbed.CLI, want map[string]string) {
	backup := backUp(t, old)
	info, err := os.Stat(backup)
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assertFails(t, old.Run("backup", backup), "exists already")
	assertFails(t, old.Run("restore", backup), "is not empty")

	restored := testbed.NewCLI(t)
	restored.Must("status") // which binds the new database to empty streams
	restored.Must("restore", backup)
	assertSameViews(t, want, restored)

	restored.Must("import", "--cluster", "gone", oneRun(t, 2))
	assert.Equal(t, "2", value(restored, "SELECT job_id FROM jobs WHERE cluster = 'gone'"),
		"sequences go on past the cut-off")

	// The old database may hold more than the backup, so it is never mixed with it.
	newNATS := with(old, natsAt(testbed.NATS(t)), clickHouseAt(startEngine(t, old.DataDir, nil).URL))
	assertFails(t, newNATS.Run("restore", backup), "database sluice is not empty")
	with(newNATS, clickHouseAt("")).Must("restore", backup)
	assertFails(t, newNATS.Run("replay"), "filled from other streams")
}

func TestNoCheckpointIsAheadOfABackupUnderLoad(t *testing.T) {
	t.Parallel()
	busy := testbed.NATS(t)
	cli, streams := onlyNATS(t, busy), testbed.Streams(t, busy)
	_, err := streams.Ensure(t.Context())
	require.NoError(t, err)
	var revision, messages uint64
	step := func(ctx context.Context) (err error) {
		if err = streams.Publisher(ctx, "busy").Scrape(&schemas.Scrape{AtMs: siteEnd.UnixMilli()}); err == nil {
			messages++
			count := strconv.AppendUint(nil, messages, 10)
			revision, err = streams.SaveCheckpoint(ctx, "busy", "count", count, revision)
		}
		return err
	}
	require.NoError(t, step(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	var load errgroup.Group
	load.Go(func() (err error) {
		for err == nil && ctx.Err() == nil {
			err = step(t.Context())
		}
		return err
	})
	backups := []string{backUp(t, cli), backUp(t, cli), backUp(t, cli)}
	stop()
	require.NoError(t, load.Wait())
	for _, backup := range backups {
		address := testbed.NATS(t)
		onlyNATS(t, address).Must("restore", backup)
		restored := testbed.Streams(t, address)
		checkpoint, _, err := restored.Checkpoint(t.Context(), "busy", "count")
		require.NoError(t, err)
		vouched, err := strconv.ParseUint(string(checkpoint), 10, 64)
		require.NoError(t, err)
		stored, err := restored.LastSequence(t.Context(), stream.JobsStream)
		require.NoError(t, err)
		assert.LessOrEqual(t, vouched, stored)
	}
}

func TestRestoreRefusesWhatItCannotRead(t *testing.T) {
	t.Parallel()
	cli := onlyNATS(t, testbed.NATS(t))
	cli.Must("import", "--cluster", "lab", oneRun(t, 1))
	path := backUp(t, cli)
	whole := readFile(t, path)
	var newer bytes.Buffer
	archive := zip.NewWriter(&newer)
	manifest, err := archive.Create("sluice-backup.json")
	require.NoError(t, err)
	_, err = manifest.Write([]byte(`{"streams": "of another shape", "format": 3}`))
	require.NoError(t, err)
	require.NoError(t, archive.Close())

	address := testbed.NATS(t)
	empty := with(cli, natsAt(address))
	for text, cause := range map[string]string{
		newer.String():       "format version 3, and this sluice reads up to 2; upgrade sluice",
		whole[:len(whole)/2]: "not a whole one",
		"":                   "not a backup",
		strings.Replace(whole, "jobs.lab", "jobs.lib", 1): "damaged in SLUICE_JOBS",
	} {
		assertFails(t, empty.Run("restore", writeFile(t, t.TempDir(), "backup.zip", text)), cause)
	}

	// What an interrupted restore leaves is read by nothing, and the next one replaces it.
	js := client(t, address)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{
		Name: stream.JobsStream, Subjects: []string{"sluice.jobs.*"},
		Metadata: map[string]string{"sluice.restoring": "1"},
	})
	require.NoError(t, err)
	_, err = js.Publish(t.Context(), "sluice.jobs.lab", nil)
	require.NoError(t, err)
	assertFails(t, empty.Run("import", "--cluster", "lab", oneRun(t, 2)), "incompatible data")
	assert.Contains(t, empty.Must("restore", path), "messages: 1 of jobs, 1 of rates")
}
