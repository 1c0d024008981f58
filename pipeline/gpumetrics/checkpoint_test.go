package gpumetrics_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/gpumetrics"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
)

// noSamples is a monitoring system that saw nothing.
type noSamples struct{ asked []schemas.MonitoredRun }

func (*noSamples) Identity() string { return "" }

func (s *noSamples) Measure(_ context.Context, runs []schemas.MonitoredRun) ([]*schemas.Measurement, error) {
	s.asked = append(s.asked, runs...)
	return nil, nil
}

func TestOtherClustersMessagesAreReadOnlyOnce(t *testing.T) {
	streams, ctx := testbed.Streams(t, testbed.NATS(t)), t.Context()
	_, err := streams.Ensure(ctx)
	require.NoError(t, err)
	for _, cluster := range []string{"quiet", "busy", "busy"} {
		publisher := streams.Publisher(ctx, cluster)
		job := &schemas.Job{JobId: 1, State: "COMPLETED", Submit: t0, Start: t0, End: t0 + hour, Elapsed: hour}
		require.NoError(t, errors.Join(publisher.Job(job), publisher.Flush()))
	}
	measurer := gpumetrics.Measurer{
		Streams: streams, Rates: settings.Follow(streams), Cluster: "quiet", Source: &noSamples{},
	}
	counts, err := measurer.Once(ctx)
	require.NoError(t, err)
	assert.Equal(t, gpumetrics.Counts{Asked: 1}, counts)

	saved, _, err := streams.Checkpoint(ctx, "quiet", "measure")
	require.NoError(t, err)
	done, _ := binary.Uvarint(saved)
	assert.EqualValues(t, 3, done)
}

func TestARunInPiecesIsMeasuredWhole(t *testing.T) {
	streams, ctx := testbed.Streams(t, testbed.NATS(t)), t.Context()
	_, err := streams.Ensure(ctx)
	require.NoError(t, err)
	publisher := streams.Publisher(ctx, "lab")
	for _, start := range []int64{t0, t0 - hour} { // t0 is a midnight
		piece := &schemas.Job{
			JobId: 1, State: "COMPLETED", Submit: t0 - hour, Start: start, End: start + hour, Elapsed: hour,
		}
		convert.MarkEdges(piece, time.UTC)
		require.NoError(t, errors.Join(publisher.Job(piece), publisher.Flush()))
	}
	source := &noSamples{}
	measurer := gpumetrics.Measurer{Streams: streams, Rates: settings.Follow(streams), Cluster: "lab", Source: source}
	_, err = measurer.Once(ctx)
	require.NoError(t, err)
	require.Len(t, source.asked, 1)
	assert.Equal(t, []int64{t0 - hour, t0 + hour}, []int64{source.asked[0].Start, source.asked[0].End})
}
