package site_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/sluice-hpc/sluice/schemas/site"
)

const siteFile = `rgu:
  models:
    - {model: GH200, rgu: 13.0, since: 2024-04-01}
clusters:
  beluga:
    scheduler: slurm
    timezone: America/Montreal
    interval: 1m
    gpus:
      - {type: v100, model: V100-SXM2-16GB}
`

func TestSiteFileAsPeopleSaveIt(t *testing.T) {
	want, err := site.ReadSite(strings.NewReader(siteFile))
	require.NoError(t, err)
	require.Equal(t, time.Minute, want.Clusters["beluga"].Interval)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(siteFile)
	require.NoError(t, err)
	for _, text := range []string{
		"\uFEFF" + siteFile, utf16, "---\n" + siteFile + "---\n", strings.ReplaceAll(siteFile, "\n", "\r\n"),
		strings.ReplaceAll(siteFile, " ", "\u00a0"), strings.Replace(siteFile, "slurm", "SLURM", 1),
	} {
		got, err := site.ReadSite(strings.NewReader(text))
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
}

func TestFaultsOfASiteFileAreNamed(t *testing.T) {
	for text, cause := range map[string]string{
		strings.Replace(siteFile, "timezone", "time_zone", 1):    `line 7: unknown key "time_zone"`,
		strings.Replace(siteFile, "Montreal", "Mars", 1):         "clusters.beluga: timezone: unknown time zone",
		strings.Replace(siteFile, "2024-04-01", "01/04/2024", 1): "day or month",
		strings.Replace(siteFile, "13.0", ".nan", 1):             "rgu must be a number above 0",
		strings.ReplaceAll(siteFile, "  ", "\t"):                 "spaces, not tabs",
		strings.Replace(siteFile, "1m", "7d", 1):                 "line 8: `7d` is not a length of time in s, m or h",
		strings.Replace(siteFile, "2024-04-01", "2204-04-01", 1): "since: 2204-04-01 is not before 2100",
		siteFile + "    accounts: lab\n":                         "line 11: `lab` is not a list",
		siteFile + "    energy: [1]\n":                           "line 11: this is not a set of keys",
		siteFile + "    groups: [{group: g, cores: 12.5}]\n":     "line 11: `12.5` is not a whole number",
		siteFile + "    groups: [{group: g, cores: -1}]\n":       "line 11: `-1` is not a whole number",
		siteFile + "    limits: [{name: l, max_time: -1h}]\n":    "limits[0]: max_time must be above 0",
		siteFile + "  Beluga: {}\n":                              "differ only in case",
		siteFile + "---\n" + siteFile:                            "a second YAML document",
		siteFile + "---\n---\n" + siteFile:                       "a second YAML document",
		siteFile + "---\nprices: [\n":                            "line 12",
		siteFile + strings.Repeat("#", site.MaxSiteFileBytes):    "at most 8 MiB",
	} {
		_, err := site.ReadSite(strings.NewReader(text))
		require.ErrorContains(t, err, cause)
	}
}

func FuzzReadSite(f *testing.F) {
	f.Add(siteFile)
	f.Fuzz(func(t *testing.T, text string) {
		siteFile, err := site.ReadSite(strings.NewReader(text))
		if err != nil {
			return
		}
		written, err := site.EncodeYAML(*siteFile)
		require.NoError(t, err)
		_, err = site.ReadSite(strings.NewReader(written))
		require.NoError(t, err)
	})
}

func TestAnUnknownKeyIsToldByType(t *testing.T) {
	for _, text := range []string{"prices: []", "gpus: [{model: T4, some watts: 70}]", "gpus: 3\nprices: []"} {
		_, err := site.DecodeYAML[site.Settings](text)
		require.ErrorIs(t, err, site.ErrUnknownKey, text)
	}
	for _, text := range []string{"gpus: 3", "gpus: ["} {
		_, err := site.DecodeYAML[site.Settings](text)
		require.Error(t, err)
		require.NotErrorIs(t, err, site.ErrUnknownKey, text)
	}
}
