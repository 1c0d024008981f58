package report_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestParseTime(t *testing.T) {
	now := time.Unix(unix("2025-03-31T12:00:00-04:00"), 0)
	for _, c := range []struct{ zone, text, want string }{
		{"America/Montreal", "now", "2025-03-31T12:00:00-04:00"},
		{"America/Montreal", "Today", "2025-03-31T00:00:00-04:00"},
		{"America/Montreal", "yesterday", "2025-03-30T00:00:00-04:00"},
		{"America/Montreal", "36h", "2025-03-30T00:00:00-04:00"},
		{"America/Montreal", "30d", "2025-03-01T12:00:00-05:00"},
		{"America/Montreal", "-2w", "2025-03-17T12:00:00-04:00"},
		{"America/Montreal", "1mo", "2025-02-28T12:00:00-05:00"},
		{"America/Montreal", "1y", "2024-03-31T12:00:00-04:00"},
		{"America/Montreal", "2025-01-05T00:00:00Z", "2025-01-04T19:00:00-05:00"},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T01:00:00-02:00"}, // a day without a midnight
	} {
		zone, err := schemas.LoadZone(c.zone)
		require.NoError(t, err)
		got, err := report.ParseTime(c.text, zone, now)
		require.NoError(t, err)
		assert.Equal(t, c.want, stamp(got.Unix(), zone), c.text)
	}
	_, err := report.ParseTime("3m", time.UTC, now)
	assert.ErrorContains(t, err, "mo", "minutes or months")
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"30d", "99999y", "today", "2018-11-04", "1 Apr 2024 9:00 PM"} {
		f.Add(seed)
	}
	zone, err := schemas.LoadZone("America/Sao_Paulo")
	require.NoError(f, err)
	now := time.Unix(unix("2025-03-31"), 0)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := report.ParseTime(text, zone, now)
		if err == nil && got.Year() >= 1990 && got.Year() < 2100 {
			again, err := report.ParseTime(got.Format(time.RFC3339), zone, now)
			require.NoError(t, err)
			assert.True(t, again.Equal(got), "%v, then %v", got, again)
		}
	})
}
