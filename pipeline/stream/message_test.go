package stream

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func FuzzReadBatch(f *testing.F) {
	seed, err := (&schemas.Batch{
		Jobs: []*schemas.Job{{JobId: 1, Name: "a"}, {JobId: 2, Task: new(uint32(3))}}, Scrape: &schemas.Scrape{AtMs: 5},
	}).MarshalVT()
	require.NoError(f, err)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, payload []byte) {
		jobs := 0
		_, err := readBatch(payload, func(*schemas.Job, uint64) { jobs++ })
		var whole schemas.Batch
		if err == nil && whole.UnmarshalVTUnsafe(payload) == nil {
			assert.Len(t, whole.Jobs, jobs, "reading job by job finds what reading it whole does")
		}
	})
}
