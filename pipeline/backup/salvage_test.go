package backup_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/backup"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// unbound is a database that takes any streams for its own, so that new ones can stand for an older copy.
type unbound struct{ backup.Ledger }

func (unbound) Identity(context.Context) (schemas.Identity, error) { return schemas.Identity{}, nil }

// salvageInto replaces an older copy of a site's streams by their salvage.
func salvageInto(t *testing.T, older *stream.Streams, site *testbed.Pipeline) {
	salvage, err := backup.PlanSalvage(t.Context(), older, unbound{site.Ledger})
	require.NoError(t, err)
	require.NoError(t, salvage.Incomplete())
	var file bytes.Buffer
	_, err = salvage.Write(t.Context(), &file)
	require.NoError(t, err)
	archive, err := backup.Open(bytes.NewReader(file.Bytes()), int64(file.Len()))
	require.NoError(t, err)
	require.NoError(t, older.Replace(t.Context(), archive.Contents()))
}

func TestAClosingThatMovesKeepsItsCharges(t *testing.T) {
	site, ctx := testbed.NewPipeline(t), t.Context()
	runs := []*schemas.Job{{JobId: 1, Submit: 1700000000, State: "PENDING"}}
	require.NoError(t, settings.NewDraft(schemas.KindImport, "dump").PublishRuns(ctx, site.Streams, "a", runs, false))
	site.CatchUp()

	// The older copy lacks that import, and has a closing and its one message of charges under the same numbers.
	older := filled(t, 1, 1)
	closing := &schemas.Closing{Month: "2025-01", Bookings: []*schemas.Booking{{Sequences: []uint64{1}}}}
	events := []settings.Event{{Site: &schemas.SiteEvent{Closing: closing}}}
	_, err := settings.Change{Kind: schemas.KindClose, Events: events}.Publish(ctx, older)
	require.NoError(t, err)
	salvageInto(t, older, site)

	var named []uint64
	for message, err := range older.Scan(ctx, stream.Range{Stream: stream.RatesStream, After: 1, Through: 2}) {
		require.NoError(t, err)
		moved, err := message.ReadSite()
		require.NoError(t, err)
		named = moved.GetClosing().GetBookings()[0].Sequences
	}
	assert.Equal(t, []uint64{2}, named)
	assert.Len(t, eventsOf(t, older, stream.JobsStream), 2)
}

func TestAChangeThatMovesKeepsItsPartsItsRunsAndItsUndo(t *testing.T) {
	site, ctx := testbed.NewPipeline(t), t.Context()
	awards := settings.Event{Site: &schemas.SiteEvent{Awards: &schemas.Awards{}}}
	_, err := settings.Change{Kind: schemas.KindAwardsLoad, Events: []settings.Event{awards}}.Publish(ctx, site.Streams)
	require.NoError(t, err)
	site.CatchUp()

	// The older copy lacks change 1, and gives that number to an import of two clusters, which is then undone.
	older, draft := filled(t, 0, 0), settings.NewDraft(schemas.KindImport, "dump")
	for _, cluster := range []string{"a", "b"} {
		require.NoError(t, draft.PublishRuns(ctx, older, cluster, []*schemas.Job{{JobId: 1}}, false))
	}
	require.NoError(t, draft.Undo(ctx, older))

	salvageInto(t, older, site)
	book, err := settings.Follow(older).Current(ctx)
	require.NoError(t, err)
	require.Len(t, book.History(), 3)
	load, moved, undo := book.History()[0], book.History()[1], book.History()[2]
	assert.Equal(t, schemas.KindAwardsLoad, load.Kind)
	assert.False(t, book.Undone(load.Number))
	assert.Equal(t, []string{"a", "b"}, moved.Clusters)
	assert.True(t, book.Undone(moved.Number))
	assert.Equal(t, "change 4", undo.Source)
	messages := eventsOf(t, older, stream.JobsStream)
	require.Len(t, messages, 2)
	for _, message := range messages {
		assert.Equal(t, moved.Number, message.Change)
	}
}
