package corrections

import (
	"encoding/csv"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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

func TestTruncatedDumpsAddUp(t *testing.T) {
	l := newLedger(t)
	january, february := testdata(t, "cases/truncate.1-jan.txt"), testdata(t, "cases/truncate.2-feb.txt")
	l.load(january)
	l.load(february)
	second := l.lastChange()
	require.Zero(t, l.publish("together", l.file(january), l.file(february)).Code)
	orders := map[string][]string{"reversed": {february, january}, "again": {january, february, january, february}}
	l.inRounds(orders, func(string, int) { l.merge() })
	const hours = "SELECT cluster, count(), sum(gpu_hours) FROM jobs GROUP BY cluster ORDER BY cluster"
	assert.Equal(t, "again,1,72\nc,1,72\nreversed,1,72\ntogether,1,72", l.ask(hours))

	l.Must("undo", second)
	const undone = "again,1,72\nc,1,48\nreversed,1,72\ntogether,1,72"
	assert.Equal(t, undone, l.ask(hours))
	assert.Equal(t, undone, l.rebuilt().ask(hours))
}

func TestTheRepeatedAutumnHourGivesOneRow(t *testing.T) {
	l := newLedger(t)
	local := run("COMPLETED", "2024-11-03T01:10:07", "2024-11-03T01:20:07", "2024-11-03T01:50:07")
	exact := run("COMPLETED", "2024-11-03T06:10:07Z", "2024-11-03T06:20:07Z", "2024-11-03T06:50:07Z")
	asJob2 := strings.NewReplacer(header+"1|", "2|").Replace
	// Job 1 comes first in local time, and job 2 first in exact time.
	load := func(text string) string { return l.load(text, "--timezone", "America/Montreal") }
	load(local + asJob2(exact))
	first := l.lastChange()
	said := load(exact + asJob2(local))
	second := l.lastChange()
	assert.Contains(t, said, "0 new")
	assert.NotContains(t, said, "not applied")

	const times = "SELECT submit_time, start_time, gpu_hours FROM jobs ORDER BY job_id"
	const guessed = "2024-11-03T05:10:07Z,2024-11-03T05:20:07Z,0.5"
	const known = "2024-11-03T06:10:07Z,2024-11-03T06:20:07Z,0.5"
	assert.Equal(t, known+"\n"+known, l.ask(times))
	assert.Equal(t, known+"\n"+known, l.rebuilt().ask(times))
	l.Must("undo", first)
	assert.Equal(t, known+"\n"+guessed, l.ask(times))
	l.Must("undo", l.lastChange())
	l.Must("undo", second)
	assert.Equal(t, guessed+"\n"+known, l.ask(times))
}

func TestAMendedRejectClearsItsFault(t *testing.T) {
	l := newLedger(t)
	good := dump{count: 4}.String()
	spoilt := map[string]string{
		"bad-time":   strings.Replace(good, "2025-03-03T08:03:07|2025-03-03T09", "yesterday-ish|2025-03-03T09", 1),
		"cut-short":  good[:len(good)-70],
		"first-line": strings.Replace(good, "\n1|", "\n#!|", 1),
		"garbled-id": strings.Replace(good, "\n3|", "\n#!|", 1),
	}
	paths := map[string]string{}
	for cluster, text := range spoilt {
		paths[cluster] = l.file(text)
	}
	rejectsAfter := func(status int, pathOf func(cluster string) string) string {
		for cluster := range spoilt {
			require.Equal(t, status, l.publish(cluster, pathOf(cluster)).Code, cluster)
		}
		l.pipeline.CatchUp()
		return l.ask("SELECT cluster FROM rejects ORDER BY cluster")
	}
	const oneEach = "bad-time\ncut-short\nfirst-line\ngarbled-id"
	for range 2 {
		assert.Equal(t, oneEach, rejectsAfter(3, func(cluster string) string { return paths[cluster] }))
	}
	others := func(string) string { return l.file(dump{first: 100, count: 1}.String()) }
	assert.Equal(t, oneEach, rejectsAfter(0, others), "other runs mend nothing")
	assert.Contains(t, l.Run("check").Stdout, "FAULT rejects")
	assert.Empty(t, rejectsAfter(0, func(string) string { return l.file(good) }))
	assert.NotContains(t, l.Run("check").Stdout, "rejects")
}
