package gpumetrics_test

import (
	"context"
	"encoding/binary"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/gpumetrics"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
)

// noSamples is a monitoring system that saw nothing.
type noSamples struct{}

func (noSamples) Identity() string { return "" }

func (noSamples) Measure(context.Context, []schemas.MonitoredRun) ([]*schemas.Measurement, error) {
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
		Streams: streams, Rates: settings.Follow(streams), Cluster: "quiet", Source: noSamples{},
	}
	counts, err := measurer.Once(ctx)
	require.NoError(t, err)
	assert.Equal(t, gpumetrics.Counts{Asked: 1}, counts)

	saved, _, err := streams.Checkpoint(ctx, "quiet", "measure")
	require.NoError(t, err)
	done, _ := binary.Uvarint(saved)
	assert.EqualValues(t, 3, done)
}
