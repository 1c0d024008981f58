package sheets_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/sheets"
)

// firstEnds reads the same periods as awards and as people, and returns the end of the first of each.
func firstEnds(opts input.Options, periods string) (ends [2]int64, errs [2]error) {
	rows := "ada,1," + strings.ReplaceAll(periods, " / ", "\nada,1,")
	awards, awardsErr := sheets.ReadAwards(strings.NewReader("account,gpu_years,start,end\n"+rows), opts)
	people, peopleErr := sheets.ReadPeople(strings.NewReader("login,person,from,to\n"+rows), opts)
	if awardsErr == nil && peopleErr == nil {
		ends = [2]int64{awards.Awards[0].End, people.Memberships[0].To}
	}
	return ends, [2]error{awardsErr, peopleErr}
}

func TestEndsThatLookInclusiveAreRefusedWithTheCause(t *testing.T) {
	for periods, cause := range map[string]string{
		"2024-04-01,2025-03-31":                         "line 2: the end, 2025-03-31, is the last day of a month",
		"2024-04-01,2025-03-31 00:00:00":                "the last day of a month",
		"2024-09-15,2025-09-14":                         "one day short of whole years",
		"2024-01-01,2024-06-14 / 2024-06-15,2025-01-01": "the day before line 3 starts",
		"2024-06-14,2024-06-14":                         "is not after the start",
		"2024-04-01,2025-04-01":                         "",
		"2024-03-31,2025-03-31":                         "",
		"2024-04-01,2025-03-31T23:59:59":                "",
		"2024-04-01,9999-12-31":                         "",
		"2024-01-01,2024-06-30 / 2024-06-30,2025-01-01": "",
	} {
		_, errs := firstEnds(input.Options{}, periods)
		for _, err := range errs {
			if cause == "" {
				assert.NoError(t, err, periods)
			} else {
				assert.ErrorContains(t, err, cause)
				assert.ErrorContains(t, err, "--end-dates inclusive")
			}
		}
	}
}

func TestTheStatedMeaningOfEndsHolds(t *testing.T) {
	paris, err := time.LoadLocation("Europe/Paris") // 31 March 2024 had 23 hours there
	require.NoError(t, err)
	for meaning, day := range map[input.EndDates]int{input.EndsInclusive: 32, input.EndsExclusive: 31} {
		ends, errs := firstEnds(input.Options{Zone: paris, EndDates: meaning}, "2023-04-01,2024-03-31")
		want := time.Date(2024, time.March, day, 0, 0, 0, 0, paris).Unix()
		assert.Equal(t, [2]error{}, errs)
		assert.Equal(t, [2]int64{want, want}, ends)
	}
}

func TestSkippedRowsOfStorageAreCounted(t *testing.T) {
	var said []string
	awards, err := sheets.ReadAwards(strings.NewReader("account,start,end,gpu_years,project_size\n"+
		"a,2024-04-01,2025-04-01,2,\na,2024-04-01,2025-04-01,,50TB\nb,2024-04-01,2025-04-01,,1TB\n"),
		input.Options{Notify: func(sentence string) { said = append(said, sentence) }})
	require.NoError(t, err)
	assert.Len(t, awards.Awards, 1)
	assert.Contains(t, strings.Join(said, "\n"), "Skipped 2 rows")
}
