package invoice

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var march = Request{By: "supervisor", Month: time.Date(2025, time.March, 1, 0, 0, 0, 0, time.UTC)}

func TestFileNamesAreSafeAndDistinct(t *testing.T) {
	alike := rapid.SampledFrom([]string{
		"Ada L", "ada l", "Ada_L", "Adà L", "../Ada L", "", "..", "李", "王", "CON",
		strings.Repeat("a", 300), strings.Repeat("a", 301),
	})
	rapid.Check(t, func(t *rapid.T) {
		batch := &Batch{Request: march}
		var payers []view.Row
		for _, name := range rapid.SliceOfDistinct(rapid.OneOf(alike, rapid.String()), rapid.ID).Draw(t, "names") {
			payers = append(payers, view.Row{"supervisor": table.Text(name)})
		}
		batch.nameFiles(payers)
		require.Len(t, batch.files, len(payers))
		seen := map[string]bool{}
		for _, file := range batch.files {
			require.Regexp(t, `^2025-03-supervisor-[\w-]{0,80}(\.[0-9a-f]{12})?$`, file)
			require.False(t, seen[strings.ToLower(file)], file)
			seen[strings.ToLower(file)] = true
		}
	})
	assert.Equal(t, "Helene_Cote", slug("Hélène Côté"))
}

func TestAMonthStartsAtItsFirstInstant(t *testing.T) {
	asuncion, err := time.LoadLocation("America/Asuncion")
	require.NoError(t, err)
	now := time.Date(2024, time.January, 31, 23, 0, 0, 0, asuncion)
	for text, want := range map[string]string{
		"":          "2023-12-01T00:00:00-03:00",
		"Last":      "2023-12-01T00:00:00-03:00",
		" 2023.07 ": "2023-07-01T00:00:00-04:00",
		"2023/7":    "2023-07-01T00:00:00-04:00",
		"2023-10":   "2023-10-01T01:00:00-03:00", // The clocks skipped midnight.
	} {
		month, err := ParseMonth(text, now)
		require.NoError(t, err)
		assert.Equal(t, want, table.Instant(month))
	}
	for _, text := range []string{"March", "2025", "2025-13", "2025-03-15"} {
		_, err = ParseMonth(text, now)
		assert.ErrorContains(t, err, "such as 2025-03", text)
	}
}

func TestAnAwardCoversItsAccountInAnyLetterCase(t *testing.T) {
	award := view.Row{
		"start": table.Time(march.Month), "end": table.Time(march.end()),
		"accounts": {Kind: table.KindJSON, Text: `["Ucub01","ucub01"]`},
	}
	awardsOf := (&Batch{Request: march}).covering(view.Data{Rows: []view.Row{award}})
	for account, want := range map[string]int{"ucub01": 1, "Ucub01": 1, "UCUB01": 1, "ucub02": 0} {
		assert.Len(t, awardsOf(view.Data{Rows: []view.Row{{"account": table.Text(account)}}}).Rows, want, account)
	}
}
