package worker_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
)

// In these tests this build is the older worker, and the test does what a later one would.

func TestAnOlderWorkerLeavesNewerViewsAlone(t *testing.T) {
	s := newSite(t)
	s.Publish("c", runs(1, 3)...)
	stopped := make(chan error, 1)
	go func() { stopped <- s.watchfulWorker().Run(t.Context()) }()
	s.awaitWorkers()
	for _, view := range []string{
		"jobs AS SELECT 'newer' AS made_by",
		fmt.Sprintf("schema_version AS SELECT toUInt32(%d) AS format, toUInt32(%d) AS edition, toUInt64(1) AS views",
			schemas.FormatVersion, schemas.Edition+1),
	} {
		require.NoError(t, s.Ledger.Conn().Exec(t.Context(), "CREATE OR REPLACE VIEW "+view))
	}
	assert.ErrorIs(t, <-stopped, schemas.ErrIncompatible)
	assert.ErrorContains(t, s.TryCatchUp(), "upgrade sluice")
	assert.Equal(t, "newer", s.ask("SELECT * FROM jobs"))
}

// What else stops a reader of the rates is tested in package settings, without a database.
func TestAnOlderWorkerStopsAtWhatItCannotFullyRead(t *testing.T) {
	t.Parallel()
	newField := protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1)
	for name, publish := range map[string]func(*site) error{
		"a later format": func(s *site) error { return s.publishRaw("sluice.jobs.c", "99", nil) },
		"a field of a job": func(s *site) error {
			job := runs(9, 1)[0]
			job.ProtoReflect().SetUnknown(newField)
			s.Publish("c", job)
			return nil
		},
		"a later edition": func(s *site) error {
			_, err := s.Streams.PublishSite(s.Context(), &schemas.SiteEvent{Edition: schemas.Edition + 1})
			return err
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			require.NoError(t, publish(s))
			s.Publish("c", runs(1, 3)...)
			assert.ErrorIs(t, s.TryCatchUp(), schemas.ErrIncompatible)
			assert.Equal(t, "0", s.ask("SELECT count() FROM rejects"), "nothing is set aside")
			assert.Equal(t, "0", s.ask("SELECT count() FROM runs"), "nothing is priced by the old settings")
		})
	}
}

func TestANewerEditionRepricesEveryRun(t *testing.T) {
	s := newSite(t)
	s.weigh("c", june, 100)
	s.Publish("c", runs(1, 5)...)
	s.CatchUp()
	want := s.views()
	for _, statement := range []string{
		"ALTER TABLE runs UPDATE billed_gpus = 7, rgu = 99, edition = 1 WHERE true",
		"ALTER TABLE lookups DELETE WHERE kind = 'edition'",
	} {
		require.NoError(t, s.Ledger.Conn().Exec(t.Context(), statement+" SETTINGS mutations_sync = 2"))
	}
	older := fmt.Sprintf("INSERT INTO lookups (kind, version) SELECT 'edition', %d", schemas.Edition-1)
	require.NoError(t, s.Ledger.Conn().Exec(t.Context(), older))
	require.NotEqual(t, want, s.views())
	s.CatchUp()
	assert.Equal(t, want, s.views())
	assert.Equal(t, fmt.Sprint(schemas.Edition), s.ask("SELECT min(edition) FROM runs FINAL"))
	book, err := settings.Follow(s.Streams).Current(t.Context())
	require.NoError(t, err)
	assert.EqualValues(t, schemas.Edition, book.Edition, "older builds stop at this event")
}
