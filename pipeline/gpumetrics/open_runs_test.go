package gpumetrics

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestAnOpenRunStaysCoveredAtABoundedCost(t *testing.T) {
	const start, week = 1_700_000_000, 7 * 86400
	open := openRuns{byKey: map[schemas.RunKey]openRun{}}
	run := schemas.MonitoredRun{Key: schemas.RunKey{ID: 1}, Start: start, GPUs: 1}
	open.follow(run, start+week, true)
	open.follow(schemas.MonitoredRun{Key: schemas.RunKey{ID: 2}, Start: start}, start+week, true)
	var fetched, measured int64
	for age := int64(0); age <= week; age += 60 {
		for _, due := range open.takeDue(start + age) {
			assert.Equal(t, run.Key, due.Key, "a run without GPUs waits for its end")
			measured = due.End - due.Start
			fetched += measured
		}
		assert.LessOrEqual(t, age-measured, max(age/8, leastGrowth))
	}
	assert.Less(t, fetched, int64(10*week))
	assert.Empty(t, open.byKey, "it is past its limit")
}
