package view

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
)

func TestNumbersKeepTheirMeaning(t *testing.T) {
	for x, want := range map[float64]string{
		0: "0", 0.0004: "0.0004", 2.249: "2.25", 35.985: "36", 1234567.8: "1,234,568", -12.34: "-12.3",
		math.NaN(): "unknown",
	} {
		assert.Equal(t, want, Number(x))
	}
	assert.Equal(t, "unknown", Show(Row{}, "rgu_hours").Text)
	assert.Equal(t, Absent, Show(Row{}, "end_time").Text)
	assert.Equal(t, "47622739", Show(Row{"job_id": table.Count(47622739)}, "job_id").Text)
}

func TestSumOfOnlyUnknownsIsUnknown(t *testing.T) {
	assert.True(t, math.IsNaN(Data{Rows: []Row{{}, {"x": table.Number(0)}}}.Sum("x")))
	assert.Equal(t, 2.0, Data{Rows: []Row{{}, {"x": table.Number(2)}}}.Sum("x"))
	assert.Zero(t, Data{}.Sum("x"))
}

func TestWhollyIdleGPUsCountAsMeasured(t *testing.T) {
	usage := Data{Rows: []Row{{"wasted_rgu_hours": table.Number(8), "unmeasured_rgu_hours": table.Number(2)}}}
	assert.Equal(t, "100.0% of the 8 RGU-hours that were measured were wasted.", WasteSummary(usage))
}

func TestStackLosesNothing(t *testing.T) {
	period := table.Cell{Kind: table.KindTime, Text: "2025-03-01T00:00:00Z"}
	var usage Data
	for i := range uint64(20) {
		usage.Rows = append(usage.Rows, Row{
			"period": period, "cluster": table.Text(table.Count(i).Text), "hours": table.Count(i),
		})
	}
	stack := TimelineOf(usage, "period", "day").Stack(usage, "cluster", "hours")
	assert.Len(t, stack, chart.Colours+1)
	assert.Equal(t, "19", stack[0].Name)
	sum := 0.0
	for _, series := range stack {
		sum += series.Values[0]
	}
	assert.Equal(t, usage.Sum("hours"), sum)
}
