package report_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

const (
	down        = schemas.OutageKind_OUTAGE_KIND_DOWN
	maintenance = schemas.OutageKind_OUTAGE_KIND_MAINTENANCE
	reserved    = schemas.OutageKind_OUTAGE_KIND_RESERVED
	listed      = schemas.OutageKind_OUTAGE_KIND_LISTED

	a100 = "A100-SXM4-40GB"
)

func outage(kind schemas.OutageKind, nodes string, since, until int64) *schemas.Outage {
	return &schemas.Outage{Kind: kind, Name: nodes, Nodes: nodes, Since: since, Until: until}
}

func onA100s(id uint64, start, seconds int64, gpus float64) *run {
	r := ranFor(id, start, seconds)
	r.GPUModel, r.GPUs, r.RGU = a100, new(gpus), new(4*gpus)
	r.QueuedModel, r.RequestedGPUs, r.QueuedRGU = a100, new(uint32(gpus)), r.RGU
	return r
}

func TestUnusedCapacityIsDownReservedOrIdle(t *testing.T) {
	t.Parallel()
	s, start := newSite(t), unix("2025-01-01")
	at := func(days float64) int64 { return start + int64(days*day) }
	s.configure("a", "timezone: UTC", nodes(start, "n[1-4]"), nodes(at(3.5), "n[1-2]"))
	s.cover("a", start, at(6))
	inside := onA100s(1, at(1), day/2, 1)
	inside.Job.Reservation = schemas.UnnamedReservation(7) // since it starts with its reservation
	s.write(inside)
	cores := outage(reserved, "n[3-4]", at(2), at(3))
	cores.Cpus = 5
	course := outage(reserved, "n[1-2]", at(1), at(2))
	course.ReservationId = 7
	assert.Equal(t, []string{"NULL"}, keysOf(s.ask(report.Jobs, "fields=reservation"), "reservation"))
	s.writeRest("a", &schemas.Batch{Outages: []*schemas.Outage{
		outage(down, "n1", at(-1), at(0.5)), outage(maintenance, "n[1-2]", at(0.25), at(0.75)),
		course, outage(down, "n2", at(1.5), at(2)),
		cores, outage(down, "elsewhere", at(2), at(3)),
		outage(down, "n4", at(3), 0), outage(down, "n1", at(4.5), 0),
		outage(listed, "", at(-2), at(2)), outage(listed, "", at(1), at(5)),
	}})
	assert.Equal(t, []string{"n[1-2]"}, keysOf(s.ask(report.Usage, "by=reservation"), "reservation"))
	assert.Equal(t, []string{"n[1-2]"}, keysOf(s.sql("SELECT reservation FROM jobs"), "reservation"))
	period := []string{"from=2025-01-01", "to=2025-01-07", "every=day"}
	got := s.ask(report.Utilization, period...)
	gpus := []string{"capacity_gpus", "mean_gpus", "down_gpus", "reserved_gpus", "idle_gpus"}
	want := []string{
		"8|0|2.5|0|5.5", "8|0.5|1|2.5|4", "8|0|0|0|8", "6|0|1|0|5", "4|0|1|0|3", "4|0|NULL|NULL|NULL",
	}
	assert.Equal(t, want, keysOf(got, gpus...))
	assert.Equal(t, want, keysOf(s.ask(report.Utilization, append(period, "by=gpu_model")...), gpus...))
	assert.Equal(t, []string{"12.5|0|10", "5|13|4", "0|5|0"}, keysOf(got[:3], "down_cpus", "reserved_cpus", "down_rgu"))
	question, err := s.prepare(report.Utilization, period...)
	require.NoError(t, err)
	assert.Equal(t, []string{"The ledger has no node events of a from 2025-01-06T00:00:00Z to 2025-01-07T00:00:00Z."},
		question.Notes)
	assert.Equal(t, []string{"n4|2025-01-06T00:00:00Z", "n1|2025-01-06T00:00:00Z"},
		keysOf(s.ask(report.Outages, "from=2025-01-05", "kind=down"), "name", "until"))

	s.write(onA100s(2, at(1.25), day/4, 1)) // Its record does not say whether it was inside the course.
	assert.Equal(t, []string{"5.5", "NULL", "8"}, keysOf(s.ask(report.Utilization, period...)[:3], "idle_gpus"))
}

// Every time is a whole hour, so that the expected figures can be counted hour by hour.
func TestDemandEqualsPlainGo(t *testing.T) {
	t.Parallel()
	const hours, covered, installed = 72, 60, 6
	s, start, random := newSite(t), unix("2025-01-01"), rand.New(rand.NewPCG(1, 2))
	s.configure("a", "timezone: UTC", nodes(start, "n[1-3]"))
	s.cover("a", start, start+covered*hour)
	s.writeRest("a", &schemas.Batch{Outages: []*schemas.Outage{
		outage(down, "n1", start+20*hour, start+40*hour), outage(listed, "", start, start+hours*hour),
	}})
	var runs []*run
	var held, queued, heldBack [hours]float64
	want := sheet{}
	ofDay := func(h int64) figures { return want.row(stamp(start+h/24*day, nil)) }
	for id := range uint64(40) {
		eligible, gpus := random.Int64N(covered-8), float64(1+random.IntN(2))
		began, length := eligible+random.Int64N(4), 1+random.Int64N(4)
		r := onA100s(id+1, start+began*hour, length*hour, gpus)
		r.Job.Submit, r.Job.Eligible, r.Job.TimeLimit = start-hour, start+eligible*hour, 5*hour
		r.Job.Reason = []string{"", "Resources", "Dependency", "QOSMaxGRESPerUser"}[id%4]
		waits := &queued
		if id%4 == 3 {
			waits = &heldBack
		}
		if id%5 == 0 {
			r.Job.State, r.Start, r.Until, r.Reach, r.Job.End, length = "CANCELLED", 0, r.Start, r.Start, r.Start, 0
			if began > eligible && waits == &queued {
				ofDay(began - 1)["gave_up_jobs"]++
				ofDay(began - 1)["gave_up_gpu_hours"] += 5 * gpus
			}
		}
		for h := eligible; h < began; h++ {
			waits[h] += gpus
		}
		for h := began; h < began+length; h++ {
			held[h] += gpus
		}
		runs = append(runs, r)
	}
	s.write(runs...)
	for first := int64(0); first < covered; first += 24 {
		f, count := ofDay(first), min(24, covered-first)
		var demands []float64
		for h := first; h < first+count; h++ {
			f["mean_gpus"] += held[h] / float64(count)
			f["queued_gpus"] += queued[h] / float64(count)
			f["queued_rgu"] += 4 * queued[h] / float64(count)
			f["held_back_gpus"] += heldBack[h] / float64(count)
			f["waiting_hours"] += one(queued[h] > 0)
			f["full_hours"] += one(queued[h] > 0 && held[h]+2*one(h >= 20 && h < 40) >= installed)
			demands = append(demands, held[h]+queued[h])
		}
		slices.Sort(demands)
		f["capacity_gpus"], f["needed_gpus"] = installed, demands[int(math.Ceil(0.9*float64(count)))-1]
	}
	got := s.ask(report.Demand, "from=2025-01-01", "to=2025-01-05", "every=day")
	require.Len(t, got, 4)
	requireSheet(t, want, got[:3], "period")
	assert.Positive(t, ofDay(24)["full_hours"], fmt.Sprint(want))
	assert.Equal(t, "NULL|NULL|NULL", got[3].key("needed_gpus", "full_hours", "queued_gpus"), "an uncovered day")

	s.configure("a", "accounts: [lab]")
	assert.Equal(t, "NULL|NULL", s.ask(report.Demand)[0].key("needed_gpus", "full_hours"))
}
