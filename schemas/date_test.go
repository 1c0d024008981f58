package schemas_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestSpellingsOfADate(t *testing.T) {
	zone, err := schemas.LoadZone("America/Montreal")
	require.NoError(t, err)
	for want, dates := range map[string][]schemas.Date{
		"2024-04-01T04:00:00Z": {
			"2024-04-01", "2024-04", " 2024/4/1 ", "20240401", "1.4.2024", "1 Apr 2024", "01-apr-2024", "April 1, 2024",
		},
		"2024-08-15T04:00:00Z": {"15/08/2024", "8/15/2024", "15 August 2024"},
		"2024-04-01T13:05:00Z": {
			"2024-04-01T09:05", "2024-04-01 9:05:00 am", "2024-04-01T09:05:00-04:00", "2024-04-01t13:05:00.25z",
			"2024-04-01 13:05:00+00", "2024-04-01 1:05 PM UTC", "2024-04-01 18:35:00 +0530",
			schemas.Date("2024-04-01" + strings.Repeat(" ", 60) + "09:05"),
		},
	} {
		for _, date := range dates {
			got, err := date.In(zone)
			require.NoError(t, err)
			require.Equal(t, want, got.UTC().Format(time.RFC3339), date)
		}
	}
	for _, date := range []schemas.Date{
		"01/04/2024", "1/4/24", "2024-02-30", "45353", "2024", "soon", "2024-04-01 25:00", "2024-04-01 09:00 EDT",
	} {
		_, err := date.In(zone)
		require.ErrorContains(t, err, "is not a date", date)
	}
}

func TestALocalTimeIsItsFirstInstantInFilesAndFlagsAlike(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"America/Santiago", "2024-09-08", "2024-09-08T01:00:00-03:00"}, // The day has no midnight.
		{"Asia/Beirut", "2024-03-31", "2024-03-31T01:00:00+03:00"},
		{"America/Havana", "2024-11-03", "2024-11-03T00:00:00-04:00"}, // The day has two.
		{"Pacific/Apia", "2011-12-30", "2011-12-31T00:00:00+14:00"},   // The day was skipped.
		{"America/Montreal", "2024-03-10 02:30", "2024-03-10T03:00:00-04:00"},
		{"Europe/Paris", "2024-10-27 02:30", "2024-10-27T02:30:00+02:00"},
		{"Europe/Paris", "2040-12-31", "2040-12-31T00:00:00+01:00"},
	} {
		zone, err := schemas.LoadZone(c.zone)
		require.NoError(t, err)
		inFile, err := schemas.Date(c.text).In(zone)
		require.NoError(t, err)
		require.Equal(t, c.want, inFile.Format(time.RFC3339))
		inFlag, err := schemas.ParseTime(c.text, zone, time.Now())
		require.NoError(t, err)
		require.Equal(t, c.want, inFlag.Format(time.RFC3339))
	}
}

func TestRelativeTimes(t *testing.T) {
	const montreal, santiago = "America/Montreal", "America/Santiago"
	for _, c := range []struct{ zone, now, text, want string }{
		{montreal, "2025-03-31 12:00", "now", "2025-03-31T12:00:00-04:00"},
		{montreal, "2025-03-31 12:00", "Today", "2025-03-31T00:00:00-04:00"},
		{montreal, "2025-03-31 12:00", "36h", "2025-03-30T00:00:00-04:00"},
		{montreal, "2025-03-31 12:00", "30d", "2025-03-01T12:00:00-05:00"},
		{montreal, "2025-03-31 12:00", "-2w", "2025-03-17T12:00:00-04:00"},
		{montreal, "2025-03-31 12:00", "1mo", "2025-02-28T12:00:00-05:00"},
		{montreal, "2024-02-29 12:00", "1y", "2023-02-28T12:00:00-05:00"},
		{santiago, "2024-09-09 00:30", "yesterday", "2024-09-08T01:00:00-03:00"},
		{santiago, "2024-09-09 00:30", "1d", "2024-09-08T01:00:00-03:00"},
	} {
		zone, err := schemas.LoadZone(c.zone)
		require.NoError(t, err)
		now, err := schemas.Date(c.now).In(zone)
		require.NoError(t, err)
		got, err := schemas.ParseTime(c.text, zone, now)
		require.NoError(t, err)
		require.Equal(t, c.want, got.Format(time.RFC3339), c.text)
	}
	_, err := schemas.ParseTime("3m", time.UTC, time.Now())
	require.ErrorContains(t, err, "mo", "m could be minutes or months")
}

func FuzzParseTime(f *testing.F) {
	for _, seed := range []string{"30d", "yesterday", "2024-09-08", "1 Apr 2024 9:05 pm +0530"} {
		f.Add(seed)
	}
	zone, err := schemas.LoadZone("America/Santiago")
	require.NoError(f, err)
	now := time.Unix(1725850000, 0)
	f.Fuzz(func(t *testing.T, text string) {
		got, err := schemas.ParseTime(text, zone, now)
		if err != nil || got.Unix() < schemas.EarliestTime || got.Unix() > schemas.LatestTime {
			return
		}
		again, err := schemas.ParseTime(got.Format(time.RFC3339), zone, now)
		require.NoError(t, err)
		require.Equal(t, got.Unix(), again.Unix())
	})
}
