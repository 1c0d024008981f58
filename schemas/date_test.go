package schemas_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestSpellingsOfADate(t *testing.T) {
	zone, err := schemas.LoadZone("America/Montreal")
	require.NoError(t, err)
	for want, dates := range map[string][]schemas.Date{
		"2024-04-01T04:00:00Z": {"2024-04-01", "2024-04", " 2024/4/1 ", "20240401", "1.4.2024", "1 Apr 2024", "01-apr-2024", "April 1, 2024"},
		"2024-08-15T04:00:00Z": {"15/08/2024", "8/15/2024", "15 August 2024"},
		"2024-04-01T13:05:00Z": {
			"2024-04-01T09:05", "2024-04-01 9:05:00 am", "2024-04-01T09:05:00-04:00", "2024-04-01t13:05:00.25z",
			"2024-04-01 13:05:00+00", "2024-04-01 1:05 PM UTC", "2024-04-01 18:35:00 +0530",
		},
	} {
		for _, date := range dates {
			got, err := date.In(zone)
			require.NoError(t, err)
			require.Equal(t, want, got.UTC().Format(time.RFC3339), date)
		}
	}
	for _, date := range []schemas.Date{"01/04/2024", "1/4/24", "2024-02-30", "45353", "2024", "soon", "2024-04-01 25:00", "2024-04-01 09:00 EDT"} {
		_, err := date.In(zone)
		require.ErrorContains(t, err, "is not a date", date)
	}
}
