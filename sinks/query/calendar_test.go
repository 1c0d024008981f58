package query_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

func TestDaysFollowTheZonesClocks(t *testing.T) {
	for _, c := range []struct {
		zone, from, to string
		hours          []float64
	}{
		{"America/Santiago", "2024-09-07", "2024-09-10", []float64{24, 23, 24}}, // 8 September has no midnight
		{"Australia/Lord_Howe", "2024-10-05", "2024-10-07", []float64{24, 23.5}},
		{"Pacific/Apia", "2011-12-29", "2012-01-01", []float64{24, 24}}, // 30 December never came
	} {
		zone, err := schemas.LoadZone(c.zone)
		require.NoError(t, err)
		from, err := schemas.ParseTime(c.from, zone, time.Time{})
		require.NoError(t, err)
		to, err := schemas.ParseTime(c.to, zone, time.Time{})
		require.NoError(t, err)

		boundaries := query.Period{From: from.In(zone), To: to, Every: query.Day}.Boundaries()
		var hours []float64
		for i, end := range boundaries[1:] {
			hours = append(hours, float64(end-boundaries[i])/3600)
		}
		assert.Equal(t, from.Unix(), boundaries[0], c.zone)
		assert.Equal(t, c.hours, hours, c.zone)
	}
}
