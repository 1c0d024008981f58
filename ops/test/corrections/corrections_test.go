package corrections

import (
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
)

const byAccount = "SELECT account, count() FROM jobs GROUP BY account ORDER BY account"

func TestACorrectedFileCorrectsAndCanBeUndone(t *testing.T) {
	l := newLedger(t)
	assert.Contains(t, l.load(dump{count: 1000}.String()), "1,000 new, 0 changed, 0 unchanged")
	corrected := dump{account: "chem", count: 1000}.String() +
		withoutHeader(dump{first: 1001, count: 2}.String()) + "\n"

	assert.Equal(t, "c,chem,1000,0,1000\nc,lab,1002,1000,2",
		columns(t, l.load(corrected, "--dry-run", "-o", "csv"), "cluster", "account", "runs", "gpu_hours_before",
			"gpu_hours_after"))
	assert.Equal(t, "lab,1000", l.ask(byAccount))
	assert.Len(t, l.book().History(), 1, "a dry run is no change")

	said := l.load(corrected)
	correction := l.lastChange()
	assert.Contains(t, said, "2 new, 1,000 changed, 0 unchanged")
	assert.Contains(t, said, "`sluice undo "+correction+"`")
	assert.Equal(t, "chem,1000\nlab,2", l.ask(byAccount))
	explained := l.Must("explain", "--cluster", "c", "7")
	replaced := `replaced +change 1, import \S+file1.txt by \S+ at .*; it says account lab\n`
	assert.Regexp(t, replaced+` +stands +change `+correction, explained)

	l.merge()
	l.Must("undo", correction)
	undo := l.lastChange()
	assert.Equal(t, "lab,1000", l.ask(byAccount))
	assert.Equal(t, "lab,1000", l.rebuilt().ask(byAccount))
	assert.Regexp(t, `stands +change 1,.*\n +undone +change `+correction, l.Must("explain", "--cluster", "c", "7"))
	assert.Contains(t, l.refused("undo", correction), "undone already")
	assert.Contains(t, l.refused("undo", "99"), "no change 99")

	l.Must("undo", undo)
	assert.Equal(t, "chem,1000\nlab,2", l.ask(byAccount))
	assert.Contains(t, l.load(corrected), "0 new, 0 changed, 1,002 unchanged")
	assert.Equal(t, "1,import,c,false\n2,import,c,false\n3,undo,c,true\n4,undo,c,false\n5,import,c,false",
		columns(t, l.Must("history", "-o", "csv"), "change", "kind", "cluster", "undone"))
}

// columns returns some columns of a CSV, without the header.
func columns(t *testing.T, text string, names ...string) string {
	t.Helper()
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	var lines []string
	for _, row := range rows[1:] {
		var cells []string
		for _, name := range names {
			require.Contains(t, rows[0], name)
			cell := row[slices.Index(rows[0], name)]
			if number, err := strconv.ParseFloat(cell, 64); err == nil {
				cell = strconv.FormatFloat(math.Round(number*1000)/1000, 'f', -1, 64)
			}
			cells = append(cells, cell)
		}
		lines = append(lines, strings.Join(cells, ","))
	}
	return strings.Join(lines, "\n")
}

func TestARunCanBeCutShort(t *testing.T) {
	l := newLedger(t)
	const start = "2025-03-01T00:00:00"
	l.load(run("COMPLETED", start, start, "2025-03-11T00:00:00"))
	assert.Contains(t, l.load(run("COMPLETED", start, start, "2025-03-02T00:00:00")), "1 changed")
	assert.Equal(t, "1,24", l.gpuHours())
}

func TestAFileCorrectsAScrapedRunAndALaterScrapeTheFile(t *testing.T) {
	l := newLedger(t)
	scrape := func(account string) {
		submit := march.Unix() + 60
		l.pipeline.Publish("c", &schemas.Job{
			JobId: 1, User: "ada", Account: account, Partition: "gpu", State: "COMPLETED",
			Nodes: "n1", Allocated: "cpu=1",
			Submit: submit, Start: submit, End: submit + 5, Elapsed: 5, ScrapedMs: time.Now().UnixMilli(),
		})
		l.pipeline.CatchUp()
	}
	scrape("wrong")
	l.load(dump{count: 1}.String())
	assert.Equal(t, "lab,1", l.ask(byAccount))
	scrape("newest")
	assert.Equal(t, "newest,1", l.ask(byAccount))
}

func TestAThinnerRecordNeedsReplace(t *testing.T) {
	l := newLedger(t)
	l.load(dump{count: 3}.String())
	thin := strings.ReplaceAll(dump{account: "chem", count: 3}.String(), "|gpu|", "||")
	said := l.load(thin)
	assert.Contains(t, said, "3 not applied: the record lacks the partition")
	assert.Contains(t, said, "job 1 has account chem, not lab; --replace")
	assert.Equal(t, "lab,3", l.ask(byAccount))

	assert.Contains(t, l.load(thin, "--replace"), "3 changed")
	assert.Equal(t, "chem,3", l.ask(byAccount))
	l.load(dump{account: "bio", count: 2}.String())
	assert.Equal(t, "bio,2\nchem,1", l.ask(byAccount), "a later file corrects a replacement too")
	assert.Equal(t, "bio,2\nchem,1", l.rebuilt().ask(byAccount))
}

func TestAnOldDumpOfAnOpenRunIsNoContradiction(t *testing.T) {
	l := newLedger(t)
	const start = "2025-03-01T08:00:07"
	l.load(run("COMPLETED", start, start, "2025-03-01T10:00:07"))
	assert.Contains(t, l.load(run("RUNNING", start, start, "Unknown")), "0 changed, 1 unchanged")
	assert.Equal(t, "1,2", l.gpuHours())
}

func TestTruncatedDumpsAddUp(t *testing.T) {
	months := []string{
		fixture.Testdata(t, "cases", "truncate.1-jan.txt"), fixture.Testdata(t, "cases", "truncate.2-feb.txt"),
	}
	l := newLedger(t)
	for cluster, imports := range map[string][][]string{
		"in-order": {{months[0]}, {months[1]}}, "reversed": {{months[1]}, {months[0]}},
		"together": {months}, "again": {{months[0]}, {months[1]}, {months[0]}, {months[1]}},
	} {
		for _, files := range imports {
			l.Must(append([]string{"import", "--cluster", cluster, "--timezone", "UTC"}, files...)...)
		}
		assert.Equal(t, "1,72", l.gpuHours(), cluster)
		if l.merge(); cluster == "in-order" {
			assert.Equal(t, "1,72", l.rebuilt().gpuHours())
			l.Must("undo", l.lastChange())
			assert.Equal(t, "1,48", l.gpuHours())
		}
		l.Must("forget", "--yes", "--cluster", cluster)
	}
}

func TestTheRepeatedAutumnHourGivesOneRow(t *testing.T) {
	l := newLedger(t)
	local := l.file(run("COMPLETED", "2024-11-03T01:10:07", "2024-11-03T01:20:07", "2024-11-03T01:50:07"))
	exact := l.file(run("COMPLETED", "2024-11-03T06:10:07Z", "2024-11-03T06:20:07Z", "2024-11-03T06:50:07Z"))
	const times = "SELECT submit_time, start_time, gpu_hours FROM jobs"
	for cluster, files := range map[string][]string{"local-first": {local, exact}, "exact-first": {exact, local}} {
		var said string
		var changes []string
		for _, file := range files {
			said = l.Must("import", "--cluster", cluster, "--timezone", "America/Montreal", file)
			changes = append(changes, l.lastChange())
		}
		assert.Contains(t, said, "0 new", cluster)
		assert.NotContains(t, said, "not applied", cluster)
		assert.Equal(t, "2024-11-03T06:10:07Z,2024-11-03T06:20:07Z,0.5", l.ask(times), cluster)
		assert.Equal(t, l.ask(times), l.rebuilt().ask(times), cluster)
		l.Must("undo", changes[slices.Index(files, exact)])
		assert.Equal(t, "2024-11-03T05:10:07Z,2024-11-03T05:20:07Z,0.5", l.ask(times), cluster)
		l.Must("forget", "--yes", "--cluster", cluster)
	}
}

func TestAMendedRejectClearsItsFault(t *testing.T) {
	l := newLedger(t)
	good := dump{count: 4}.String()
	rejects := func() string { return l.ask("SELECT count() FROM rejects") }
	for name, spoilt := range map[string]string{
		"a bad time": strings.Replace(good, "2025-03-03T08:03:07|2025-03-03T09",
			"yesterday-ish|2025-03-03T09", 1),
		"a garbled id":     strings.Replace(good, "\n3|", "\n#!|", 1),
		"the first line":   strings.Replace(good, "\n1|", "\n#!|", 1),
		"a file cut short": good[:len(good)-70],
	} {
		path := l.file(spoilt)
		for range 2 {
			require.Equal(t, 3, l.Run("import", "--cluster", "c", "--timezone", "UTC", path).Code, name)
			assert.Equal(t, "1", rejects(), name)
		}
		l.load(dump{first: 100, count: 1}.String())
		assert.Contains(t, l.Run("check").Stdout, "FAULT rejects", "%s: other runs mend nothing", name)
		l.load(good)
		assert.Equal(t, "0", rejects(), name)
		assert.NotContains(t, l.Run("check").Stdout, "rejects", name)
	}
}

func TestAScrapeByAFastClockDoesNotStick(t *testing.T) {
	l := newLedger(t)
	now := time.Now()
	start := now.Unix() - 3600
	scrape := func(at time.Time, account string) {
		publisher := l.pipeline.Streams.Publisher(t.Context(), "c")
		require.NoError(t, publisher.Job(&schemas.Job{
			JobId: 1, Account: account, State: schemas.StateRunning, Submit: start, Start: start, Elapsed: 3600,
			Allocated: oneGPU, Nodes: "n1", ScrapedMs: at.UnixMilli(),
		}))
		require.NoError(t, publisher.Scrape(&schemas.Scrape{AtMs: at.UnixMilli()}))
		l.pipeline.CatchUp()
	}
	scrape(now.AddDate(1, 0, 0), "fast")
	assert.Equal(t, "1", l.ask("SELECT round(gpu_hours) FROM jobs"))
	scrape(time.Now().Add(time.Second), "true")
	assert.Equal(t, "true,1", l.ask(byAccount))
}
