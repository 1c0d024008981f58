package view

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

func TestNumbersKeepTheirMeaning(t *testing.T) {
	assert.Equal(t, "0.00009", Show(Row{"used_years": table.Number(9e-5)}, "used_years").Text)
	assert.Equal(t, "9 SIGKILL", Show(Row{"signal": table.Count(9)}, "signal").Text)
	assert.Equal(t, "unknown", Show(Row{}, "rgu_hours").Text)
	assert.Equal(t, Absent, Show(Row{}, "end_time").Text)
	assert.Equal(t, "47622739", Show(Row{"job_id": table.Count(47622739)}, "job_id").Text)
}

func TestANameCannotReorderItsLetters(t *testing.T) {
	assert.Equal(t, `a\u202ebc`, Show(Row{"name": table.Text("a\u202ebc")}, "name").Text)
}

func TestSumOfOnlyUnknownsIsUnknown(t *testing.T) {
	assert.True(t, math.IsNaN(Data{Rows: []Row{{}, {"x": table.Number(0)}}}.Sum("x")))
	assert.Equal(t, 2.0, Data{Rows: []Row{{}, {"x": table.Number(2)}}}.Sum("x"))
	assert.Zero(t, Data{}.Sum("x"))
}

func TestOnlyCoveredPeriodsCanBeIdle(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2025, time.March, n, 0, 0, 0, 0, time.UTC) }
	timeline := Timeline{Every: "day", Coverage: query.Coverage{
		{Cluster: "a", Since: day(1), Until: day(4).Add(6 * time.Hour)}, {Cluster: "b", Since: day(1), Until: day(3)},
	}}
	for i, hours := range []uint64{24, 24, 24, 6, 0} {
		since, until := table.Time(day(i+1)), table.Time(day(i+2))
		timeline.Periods.Rows = append(timeline.Periods.Rows,
			Row{"period": since, "since": since, "until": until, "covered_seconds": table.Count(hours * 3600)})
	}
	queue := Data{Rows: []Row{{"period": table.Time(day(1)), "x": table.Count(5)}, {"period": table.Time(day(2))}}}
	assert.Equal(t, "[5 NaN 0 0 NaN]", fmt.Sprint(timeline.ZeroIfIdle("", queue, "x").Values))
	var notes []string
	for _, period := range timeline.Chart("").Periods {
		notes = append(notes, period.Note)
	}
	assert.Equal(t, []string{
		"", "", "The ledger does not cover all of this time on b", "The ledger covers 25.0% of this time",
		"The ledger does not cover this time",
	}, notes)
}

func TestOneClustersCapacityDoesNotPassForThatOfTwo(t *testing.T) {
	march, april := table.Text("March"), table.Text("April")
	clusters := Data{Rows: []Row{
		{"period": march, "gpus": table.Count(8)}, {"period": march},
		{"period": april, "gpus": table.Count(8)}, {"period": april, "gpus": table.Count(4)},
	}}
	timeline := Timeline{Periods: Data{Rows: []Row{{"period": march}, {"period": april}}}}
	assert.Equal(t, "[NaN 12]", fmt.Sprint(timeline.WhereAllKnown("", clusters, "gpus").Values))
}

func TestStackLosesNothing(t *testing.T) {
	period := table.Cell{Kind: table.KindTime, Text: "2025-03-01T00:00:00Z"}
	var usage Data
	for i := range uint64(20) {
		usage.Rows = append(usage.Rows, Row{
			"period": period, "cluster": table.Text(table.Count(i).Text), "hours": table.Count(i),
		})
	}
	stack := Timeline{Periods: Data{Rows: []Row{{"period": period}}}}.Stack(usage, "cluster", "hours")
	assert.Len(t, stack, chart.Colours+1)
	assert.Equal(t, "19", stack[0].Name)
	sum := 0.0
	for _, series := range stack {
		sum += series.Values[0]
	}
	assert.Equal(t, usage.Sum("hours"), sum)
}
