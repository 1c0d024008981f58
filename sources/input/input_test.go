package input_test

import (
	"encoding/json"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/sluice-hpc/sluice/sources/input"
)

func TestSplitAgreesWithTheStandardLibrary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := string(rapid.SliceOf(rapid.SampledFrom([]byte{'|', '}', '{', 0, 0xfc, 'a'})).Draw(t, "text"))
		require.Equal(t, strings.Split(text, "|"), input.Split(nil, text, "|"))
	})
}

func TestClockAgreesWithTheStandardLibrary(t *testing.T) {
	for _, name := range []string{"America/Montreal", "Australia/Lord_Howe", "Asia/Kolkata"} {
		zone, err := time.LoadLocation(name)
		require.NoError(t, err)
		clock, repeated := &input.Clock{Zone: zone}, 0
		for at := int64(1_700_000_000); at < 1_740_000_000; at += 1237 {
			local := time.Unix(at, 0).In(zone)
			wall, err := clock.Parse(local.Format(time.DateTime))
			require.NoError(t, err)
			require.True(t, wall.Early == at || wall.Late == at, local)
			if wall.Early != wall.Late {
				repeated++
			}
			zoned, err := clock.Parse(local.Format(time.RFC3339))
			require.NoError(t, err)
			require.Equal(t, at, zoned.Early)
		}
		require.Equal(t, name == "Asia/Kolkata", repeated == 0)
		if name == "America/Montreal" {
			_, err = clock.Parse("2024-03-10T02:30:00")
			require.ErrorContains(t, err, "skipped")
		}
	}
}

func TestWhole(t *testing.T) {
	for text, want := range map[string]int64{
		"6": 6, "6.0": 6, "6,00": 6, "35,555": 35555, "22,000": 22000, "1.000.000": 1e6, "1 200.0": 1200,
		"2E+00": 2, "2.371E+03": 2371, "1.20e+01": 12,
	} {
		n, ok := input.Whole(text)
		require.True(t, ok, text)
		require.Equal(t, want, n)
	}
	for _, text := range []string{
		"", "-1", "6.5", "6.000", "6E+07", "1.25E+01", "1,23", "six", "1,234.000", "1.234,567", "1 234,000",
	} {
		_, ok := input.Whole(text)
		require.False(t, ok, text)
	}
}

// FuzzFields requires that whatever encoding/json takes is read, and read alike.
func FuzzFields(f *testing.F) {
	f.Add(`{"a": [1, -2.5e3, null, true],` + "\n          " + `"b": {"c": "\u00e9 \/ and a longer text"}}`)
	f.Add(`"\ud83d\ude00 \"quoted\" é"`)
	f.Add("1E1000")
	f.Fuzz(func(t *testing.T, text string) {
		var fields input.Fields
		read := fields.Parse(text, fields.Skip)
		if !json.Valid([]byte(text)) || strings.Count(text, "[")+strings.Count(text, "{") > input.MaxJSONDepth {
			return
		}
		require.True(t, read, fields.Fault)
		var want, got string
		if json.Unmarshal([]byte(text), &want) == nil && utf8.ValidString(text) && !strings.Contains(want, "\uFFFD") {
			require.True(t, fields.Parse(text, func() { got = fields.String() }))
			require.Equal(t, want, got)
		}
	})
}
