package scrape_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/scrape"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestOnlyChangedOutagesArePublished(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	began, keptFrom, read := w.now, int64(0), uint64(0)
	w.config.Start = time.Unix(began-hour, 0)
	var outages []*schemas.Outage
	w.config.Source.Outages = func(_ context.Context, from, _ time.Time) ([]*schemas.Outage, time.Time, error) {
		return outages, time.Unix(max(from.Unix(), keptFrom), 0), nil
	}
	// Each scrape is by a new process, ten minutes after the last. Times are given in minutes since the first.
	scraped := func() (published []string) {
		require.NoError(t, scrape.New(w.streams, w.config).Once(t.Context()))
		last, err := w.streams.LastSequence(t.Context(), stream.JobsStream)
		require.NoError(t, err)
		unread := stream.Range{Stream: stream.JobsStream, After: read, Through: last}
		for message, err := range w.streams.Scan(t.Context(), unread) {
			require.NoError(t, err)
			batch, err := message.ReadBatch(func(*schemas.Job, uint64) {})
			require.NoError(t, err)
			for _, o := range batch.Outages {
				published = append(published,
					fmt.Sprint(o.Kind.Word(), o.Name, " ", (o.Since-began)/minute, max(o.Until-began, 0)/minute))
			}
		}
		read, w.now = last, w.now+10*minute
		return published
	}
	outages = []*schemas.Outage{
		{Name: "1", Since: began - minute}, {Name: "2", Since: began - minute}, {Name: "3", Since: began + day},
	}
	assert.Equal(t, []string{"down1 -1 0", "down2 -1 0", "listed -60 20"}, scraped())
	assert.Equal(t, []string{"listed -60 30"}, scraped())

	outages = []*schemas.Outage{{Name: "1", Since: began - minute, Until: began + 15*minute}}
	assert.Equal(t, []string{"down1 -1 15", "down2 -1 10", "listed -60 40"}, scraped(), "the second has vanished")

	outages, keptFrom = nil, began+25*minute
	assert.Equal(t, []string{"listed 25 50"}, scraped(), "what was purged before it was seen is not vouched for")
}
