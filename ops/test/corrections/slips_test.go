package corrections

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

const byCluster = "SELECT cluster, count() FROM jobs GROUP BY cluster ORDER BY cluster"

func montreal(t *testing.T) *time.Location {
	zone, err := time.LoadLocation("America/Montreal")
	require.NoError(t, err)
	return zone
}

func TestTheSameDumpInAnotherZoneIsRefused(t *testing.T) {
	l := newLedger(t)
	l.share("before anything is published", earlySlip)
	l.share("late in a large import, all of which is taken back", lateSlip)
}

func earlySlip(t *testing.T, l *ledger) {
	file := l.file(dump{count: 50}.String())
	l.Must("import", "--cluster", "c", "--timezone", "UTC", file)
	said := l.refused("import", "--cluster", "c", "--timezone", "America/Montreal", file)
	assert.Contains(t, said, "every time 5 h later")
	assert.Contains(t, said, "`sluice undo 1`")
	assert.Contains(t, l.refused("import", "--cluster", "c", "--timezone", "Asia/Kolkata", "--replace", file),
		"5 h 30 min earlier")
	// One run in common is enough.
	l.refused("import", "--cluster", "c", "--timezone", "America/Montreal",
		l.file(dump{first: 50, count: 500}.String()))
	both := []string{
		l.file(dump{first: 900, count: 5}.String()), l.file(dump{first: 900, count: 5, zone: montreal(t)}.String()),
	}
	assert.Contains(t, l.refused(append([]string{"import", "--cluster", "c", "--timezone", "UTC"}, both...)...),
		"twice, 5 h apart")
	assert.Equal(t, "50,50", l.gpuHours(1, 1000))
	assert.Len(t, l.book().History(), 1)

	assert.Contains(t, l.Must("import", "--cluster", "c", "--timezone", "America/Montreal",
		l.file(dump{count: 50, zone: montreal(t)}.String())), "50 unchanged")
}

func lateSlip(t *testing.T, l *ledger) {
	const first, last = 10_000, 115_000
	l.load(dump{first: last, count: 1, zone: montreal(t)}.String())
	large := l.file(dump{first: first, count: last - first + 1}.String())
	assert.Contains(t, l.refused("import", "--cluster", "c", "--timezone", "UTC", large), "which is now undone")
	assert.Equal(t, "1,1", l.gpuHours(first, last))
}

func TestTwinsInTheLedger(t *testing.T) {
	l := newLedger(t)
	l.given(dump{first: 10, count: 20}.String())
	l.share("requeued and scheduled jobs are none", requeuedAndScheduled)
	l.share("check finds those that are stored", storedTwins)
}

func requeuedAndScheduled(t *testing.T, l *ledger) {
	hourly := func(state string, hours ...int) (text string) {
		for _, hour := range hours {
			at := func(minute int) string { return fmt.Sprintf("2025-03-01T%02d:%02d:05", hour, minute) }
			text += withoutHeader(run(state, at(0), at(1), at(31))) + "\n"
		}
		return header + text
	}
	preempted := func(hour int) string { return "2" + strings.TrimPrefix(hourly("PREEMPTED", hour), header+"1") }
	l.load(hourly("COMPLETED", 1, 2, 3) + preempted(0))
	l.load(hourly("COMPLETED", 4, 5) + preempted(1))
	assert.Equal(t, "7,3.5", l.gpuHours(1, 2))
	assert.NotContains(t, l.Run("check").Stdout, "twins")
}

func storedTwins(t *testing.T, l *ledger) {
	l.pipeline.CatchUp()
	var copies, shifted []*schemas.Job
	given := schemas.RunFilter{Cluster: "c", From: march.Unix(), To: schemas.LatestTime}
	require.NoError(t, l.pipeline.Ledger.EachStored(t.Context(), given, func(stored schemas.Report) error {
		job := stored.Job.Clone()
		job.Submit, job.Start, job.End = job.Submit+5*3600, job.Start+5*3600, job.End+5*3600
		copies, shifted = append(copies, stored.Job), append(shifted, job)
		return nil
	}))
	l.pipeline.Publish("c", shifted[:7]...)
	l.pipeline.Publish("d", copies[:4]...)
	l.pipeline.CatchUp()
	said := l.Run("check").Stdout
	assert.Regexp(t, `FAULT twins on c, 7(\.0+)? GPU-hours\n +7 runs stored twice`, said)
	assert.Contains(t, said, "4 runs with the same id, user and times as in cluster d")
}

func TestRecordsFindTheirCluster(t *testing.T) {
	l := newLedger(t)
	narval, beluga := dump{cluster: "narval", count: 3}.String(), dump{cluster: "Beluga", first: 10, count: 2}.String()
	into := func(cluster, text string) []string {
		return []string{"import", "--timezone", "UTC", "--cluster", cluster, l.file(text)}
	}
	assert.Contains(t, l.Run(into("beluga", beluga)...).Stderr,
		`cluster "Beluga", which is taken as an alias of beluga`)
	l.Must("import", "--timezone", "UTC", l.file(narval+withoutHeader(beluga)+"\n"))
	assert.Equal(t, "beluga,2\nnarval,3", l.ask(byCluster))

	assert.Contains(t, l.refused(into("beluga", narval)...), "the records are of cluster narval, which the ledger has")
	assert.Contains(t, l.refused(into("beluga", dump{count: 3}.String())...), "is a run of cluster narval")
	assert.Contains(t, l.refused(into("Beluga", beluga)...), "letter case")
	assert.Contains(t, l.refused("apply", l.file("clusters: {Narval: {timezone: UTC}}")), "letter case")
	assert.Equal(t, 2, l.Run("import", "--timezone", "UTC", l.file(dump{count: 1}.String())).Code)
	assert.Equal(t, "beluga,2\nnarval,3", l.ask(byCluster))

	alias := l.Run(into("graham", dump{cluster: "cluster", first: 20, count: 1}.String())...)
	assert.Contains(t, alias.Stderr, "alias of graham")
	l.Must("undo", "2")
	assert.Equal(t, "beluga,2\ngraham,1", l.ask(byCluster))
}

func TestARecordsOwnClusterGivesItsZone(t *testing.T) {
	l := newLedger(t)
	l.Must("apply", l.file("clusters: {narval: {timezone: America/Montreal}, cedar: {timezone: America/Vancouver}}"))
	narval := dump{cluster: "narval", count: 1, zone: montreal(t)}.String()
	l.Must("import", l.file(narval))
	assert.Equal(t, "2025-03-03T08:01:07Z", l.ask("SELECT submit_time FROM jobs"))
	cedar := withoutHeader(dump{cluster: "cedar", first: 5, count: 1}.String()) + "\n"
	assert.Contains(t, l.refused("import", l.file(narval+cedar)), "differ in their time zones")
	assert.Equal(t, "narval,1", l.ask(byCluster))
}

func TestUnknownNamesAreSaid(t *testing.T) {
	l := newLedger(t)
	l.Must("import", "--timezone", "UTC", l.file(dump{cluster: "beluga", account: "rrg-ada_gpu", count: 1}.String()))
	const nearest = `the ledger has no cluster "belgua"; the nearest is "beluga"`
	assert.Contains(t, l.refused("forget", "--yes", "--cluster", "belgua"), nearest)
	assert.Contains(t, l.refused("rates", "remove", "--cluster", "belgua", "--since", "2025-01-01"), nearest)
	awards := l.Run("awards", "load", l.file("account,cluster,start,end,rgu_years\n"+
		"rrg-ada,beluga,2025-01-01,2026-01-01,1\nrrg-aad,beluga,2025-01-01,2026-01-01,1\n"+
		"x,belgua,2025-01-01,2026-01-01,1\n"))
	assert.Zero(t, awards.Code)
	assert.Contains(t, awards.Stderr, `account "rrg-aad"; the nearest is "rrg-ada_gpu"`)
	assert.Contains(t, awards.Stderr, nearest)
	assert.NotContains(t, awards.Stderr, "Award rrg-ada:")
	assert.Contains(t, l.Run("rates", "add", "--cluster", "belgua", "--since", "2025-01-01", l.file(weights(1))).Stderr,
		nearest)
}
