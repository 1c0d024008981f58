package web_test

import (
	"encoding/csv"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/table"
)

func testStatements(t *testing.T, s server) {
	cli := s.cli
	rows := func(args ...string) (rows []row) {
		printed := cli.Must(append(args, "--timezone", "America/Montreal", "--output", "json")...)
		require.NoError(t, json.Unmarshal([]byte(printed), &rows))
		return rows
	}
	for by, count := range map[string]int{"supervisor": 4, "account": 5} {
		dir := filepath.Join(t.TempDir(), "statements")
		written := rows("statement", "--month", "2025-03", "--by", by, "--out", dir)
		usage := rows("usage", "--from", "2025-03-01", "--to", "2025-04-01", "--by", by)
		require.Len(t, written, count)
		require.Len(t, usage, count)
		files, err := os.ReadDir(dir)
		require.NoError(t, err)
		assert.Len(t, files, 2*count, "every file is in the folder, whatever its owner's name")

		for i, total := range usage {
			var path string
			require.NoError(t, json.Unmarshal(written[i]["file"], &path))
			assert.Regexp(t, `^2025-03-`+by+`-[\w.-]*\.html$`, filepath.Base(path))
			page, sheet := readFile(t, path), readFile(t, strings.TrimSuffix(path, "html")+"csv")
			assert.Contains(t, visible(page), "RGU-hours "+table.Figure(total.number(t, "rgu_hours"))+" held")
			assert.Regexp(t, `At message [1-9]\d* of the jobs stream and message [1-9]\d* of the rates stream\.<`, page)
			assert.NotContains(t, page, "<script")
			assert.NotContains(t, page, "href=")
			for _, column := range []string{
				"jobs", "cpu_hours", "rgu_hours", "billed_rgu_hours", "wasted_rgu_hours", "unmeasured_rgu_hours",
				"unknown_gpu_hours",
			} {
				assert.InDelta(t, total.number(t, column), sumOf(t, sheet, column), 1e-9, "%s of %s", column, path)
			}
			assert.NotContains(t, sheet, ",=", "a name stays text in a spreadsheet")
		}
		if by == "supervisor" {
			grace := visible(readFile(t, filepath.Join(dir, "2025-03-supervisor-Grace.html")))
			assert.Contains(t, grace, "75.0% of the")
			assert.Contains(t, grace, "vision lab")
			assert.NotContains(t, grace, "speech")
			graceCSV := readFile(t, filepath.Join(dir, "2025-03-supervisor-Grace.csv"))
			assert.Equal(t, 2.0, sumOf(t, graceCSV, "awarded_years"))
			unlisted := visible(readFile(t, filepath.Join(dir, "2025-03-supervisor-not_listed.html")))
			assert.Contains(t, unlisted, "leave out 7 GPU-hours of unknown RGU")
			assert.Contains(t, unlisted, "No award covers this usage")
		}
	}
	assert.Equal(t, 2, cli.Run("statement", "--month", "March", "--out", t.TempDir()).Code)
	assert.Contains(t, cli.Run("statement", "--month", "2020-01", "--out", t.TempDir()).Stderr,
		"no job that fits ran in January 2020")
}

func readFile(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

func sumOf(t *testing.T, sheet, column string) (sum float64) {
	records, err := csv.NewReader(strings.NewReader(sheet)).ReadAll()
	require.NoError(t, err)
	for _, record := range records[1:] {
		if text := record[slices.Index(records[0], column)]; text != "" {
			x, err := strconv.ParseFloat(text, 64)
			require.NoError(t, err)
			sum += x
		}
	}
	return sum
}
