package report_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

// world is a site with random runs and people. Its methods work out, in plain Go,
// what the views must say.
type world struct {
	*site
	seed         int
	random       *rand.Rand
	begin, end   int64
	runs         []*run
	memberships  []*schemas.Membership
	awkwardLogin string
}

// Between them, these hold a new year and the clock changes of each zone.
var (
	seasons = []string{"2018-10-15", "2018-02-12", "2018-12-10"}
	zones   = []string{
		"America/Montreal", "America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu", "Europe/Paris", "UTC",
	}
)

// eachWorld runs a test on one world of each season.
func eachWorld(t *testing.T, test func(*testing.T, *world)) {
	t.Parallel()
	for seed := range seasons {
		t.Run("seed "+strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(newSite(t), seed))
		})
	}
}

func newWorld(s *site, seed int) *world {
	w := drawWorld(s, seed)
	w.store()
	w.cover("a", w.begin-30*day, w.begin+90*day)
	w.cover("b", w.begin-30*day, w.begin+90*day)
	return w
}

// drawWorld chooses the runs and the people, and stores nothing. The people change over time.
func drawWorld(s *site, seed int) *world {
	begin := unix(seasons[seed%len(seasons)])
	w := &world{
		site: s, seed: seed, random: rand.New(rand.NewPCG(uint64(seed), 1)), begin: begin, end: begin + 55*day,
		awkwardLogin: "o'hara\\, {p0:String}\t",
	}
	for id := range uint64(400) {
		w.runs = append(w.runs, w.randomRun(id+1))
	}
	change := begin + 20*day
	w.memberships = []*schemas.Membership{
		{Login: "ada", Person: "Ada", Supervisor: "Prof, A", Split: 0.25},
		{Login: "ada", Person: "Ada", Supervisor: "Prof B"},
		{Scope: "north", Login: "bob", Person: "Ada", Supervisor: "Prof B", To: change},
		{Scope: "b", Login: "bob", Person: "Bob", Supervisor: "Prof, A", From: change - 5*day},
		{Login: "cy", Person: "Cy", Supervisor: "Prof B", Split: 0.5, From: change},
		{Scope: "a", Login: "cy", Person: "Prof B", From: change + 10*day, To: change + 20*day},
	}
	return w
}

// store writes the runs and the people. Some runs come after a report that they supersede, and some come twice.
func (w *world) store() {
	n := len(w.runs)
	var stale []*run
	for _, r := range w.runs[:n/4] {
		old := *r
		old.Version, old.Reach = schemas.Version{}, schemas.LatestTime
		old.Figures, old.utilization = ranFor(1, 1, 1).Figures, nil
		stale = append(stale, &old)
	}
	w.write(stale...)
	w.write(w.runs...)
	w.write(w.runs[n/8 : 3*n/8]...)
	w.configure("a", "domain: north")
	w.publishSite(&schemas.SiteEvent{People: &schemas.People{Memberships: w.memberships}})
}

func pick[T any](w *world, choices ...T) T { return choices[w.random.IntN(len(choices))] }

// instant is often on a round hour, where periods begin.
func (w *world) instant() int64 {
	t := w.begin + w.random.Int64N(w.end-w.begin)
	return pick(w, t, t, t-t%hour, t-t%day)
}

func (w *world) randomRun(id uint64) *run {
	r := ranFor(id, w.instant(), pick(w, 0, w.random.Int64N(hour), w.random.Int64N(day), w.random.Int64N(12*day),
		3*hour, 2*day))
	job := r.Job
	r.cluster, r.Version.High = pick(w, "a", "b"), 1
	job.User, job.Account = pick(w, "ada", "bob", "cy", w.awkwardLogin), pick(w, "lab_gpu", "lab_cpu", "other")
	job.Group, job.Partition, job.Qos = pick(w, "chem", "bio", ""), pick(w, "gpu", "dev"), pick(w, "normal", "high")
	job.State = pick(w, "COMPLETED", "COMPLETED", "TIMEOUT", "PREEMPTED", "NODE_FAIL")
	job.Name = pick(w, "train", "=1+1", "é\xff")
	job.Eligible = r.Start - pick(w, 0, w.random.Int64N(2*day))
	job.Submit = job.Eligible - pick(w, 0, w.random.Int64N(day))
	job.Suspended = pick(w, 0, 0, 0, w.random.Int64N(r.Until-r.Start+1))
	job.TimeLimit, job.Backfilled = pick[int64](w, 0, 13*day), pick(w, true, false)
	job.Requested, job.Allocated = pick(w, "", "cpu=3"), pick(w, "cpu=4", "cpu=4,license/a.b=7,license/axb=9")
	job.CpuSeconds = pick(w, nil, new(w.random.Float64()*1000))
	gpus := pick[uint32](w, 1, 2, 3, 8)
	r.CPUs, r.GPUs, r.RGU = new(gpus*pick[uint32](w, 1, 6)), new(float64(gpus)), new(float64(gpus)*2.249078)
	r.BilledGPUs, r.Scaling = new(float64(gpus)*pick(w, 1, 0.9999, 1.75)), pick(w, 1, 2.1)
	r.BilledRGU, r.Billing = new(*r.BilledGPUs*2.249078), new(uint64(*r.BilledGPUs*2200))
	r.RequestedGPUs = pick(w, nil, new(uint32(1)))
	r.utilization = pick(w, nil, new(w.random.Float64()))
	switch w.random.IntN(12) {
	case 0:
		r.GPUs, r.RGU, r.BilledGPUs, r.BilledRGU, r.GPUModel = nil, nil, nil, nil, ""
	case 1:
		r.RGU, r.BilledRGU, r.GPUModel = nil, nil, ""
	case 2:
		r.BilledGPUs, r.BilledRGU, r.Billing = nil, nil, nil
	case 3, 4:
		r.GPUs, r.RGU, r.BilledGPUs, r.BilledRGU, r.GPUModel = new(0.), new(0.), new(0.), new(0.), ""
	case 5: // cancelled in the queue
		r.Start, job.State, job.Suspended, r.utilization = 0, "CANCELLED", 0, nil
		r.CPUs, r.GPUs, r.GPUModel = new(uint32), new(0.), ""
		r.RGU, r.BilledGPUs, r.BilledRGU = new(0.), new(0.), new(0.)
	}
	return r
}

// span is [from, to), and the period that it is part of.
type span struct {
	from, to int64
	label    string
}

// question is a random period, and how it is divided.
type question struct {
	span
	every string
	zone  *time.Location
}

func (w *world) question(every string) question {
	zone, err := schemas.LoadZone(pick(w, zones...))
	require.NoError(w.t, err)
	third := (w.end - w.begin) / 3
	from, to := w.begin+(w.instant()-w.begin)%third, w.end-(w.end-w.instant())%third
	return question{span{from: from, to: to}, every, zone}
}

func (q question) pairs(more ...string) []string {
	if q.every != "" {
		more = append(more, "every="+q.every)
	}
	return append(more, "from="+stamp(q.from, q.zone), "to="+stamp(q.to, nil), "timezone="+q.zone.String())
}

func (q question) periods() []span {
	if q.every == "" {
		return []span{{q.from, q.to, stamp(q.from, q.zone)}}
	}
	// Every zone's clocks are a whole number of quarters from UTC.
	const quarter = 900
	name := func(t int64) string {
		local := time.Unix(t, 0).In(q.zone)
		year, week := local.ISOWeek()
		_, offset := time.Unix(q.from, 0).In(q.zone).Zone()
		switch q.every {
		case "hour":
			return fmt.Sprint((t + int64(offset)) / hour)
		case "week":
			return fmt.Sprint(year, week)
		}
		return local.Format(map[string]string{"day": time.DateOnly, "month": "2006-01", "year": "2006"}[q.every])
	}
	start := q.from - q.from%quarter
	for name(start-quarter) == name(q.from) {
		start -= quarter
	}
	var periods []span
	for start < q.to {
		end, own := start, name(start)
		for end < q.to && name(end) == own {
			end += quarter
		}
		periods, start = append(periods, span{max(start, q.from), min(end, q.to), stamp(start, q.zone)}), end
	}
	return periods
}

func (s span) overlap(from, to int64) float64 {
	return float64(max(min(to, s.to)-max(from, s.from), 0))
}

func (s span) seconds() float64 { return float64(s.to - s.from) }

// ranIn returns the seconds that a run counts for in a span, and whether it ran in it.
func (r *run) ranIn(s span) (seconds float64, ran bool) {
	switch overlap := s.overlap(r.Start, r.Until); r.Start {
	case 0:
		return 0, false
	case r.Until:
		return 0, r.Start >= s.from && r.Start < s.to
	default:
		return overlap * float64(r.Elapsed()) / float64(r.Until-r.Start), overlap > 0
	}
}

func (r *run) queuedIn(s span) float64 { return s.overlap(r.Job.Eligible, cmp.Or(r.Start, r.Until)) }

// owner returns a run's person, and each supervisor's part.
func (w *world) owner(r *run) (person string, parts map[string]float64) {
	at := cmp.Or(r.Start, r.Job.Submit)
	for _, scope := range []string{r.cluster, map[string]string{"a": "north", "b": "b"}[r.cluster], ""} {
		parts = map[string]float64{}
		left, unstated := 1., null
		for _, m := range w.memberships {
			if m.Scope == scope && m.Login == r.Job.User && m.From <= at && (m.To == 0 || at < m.To) {
				if person, left = m.Person, left-m.Split; m.Split > 0 {
					parts[m.Supervisor] = m.Split
				} else {
					unstated = cmp.Or(m.Supervisor, null)
				}
			}
		}
		if parts[unstated] = left; person != "" {
			return person, parts
		}
	}
	return null, parts
}

// eachKey visits the values of some dimensions for a run, with the part of the run that each has.
func (w *world) eachKey(r *run, by []string, visit func(key []string, part float64)) {
	person, parts := w.owner(r)
	if !slices.Contains(by, "supervisor") {
		parts = map[string]float64{"": 1}
	}
	model := r.GPUModel
	if model == "" && (r.GPUs == nil || *r.GPUs > 0) {
		model = null
	}
	for supervisor, part := range parts {
		key := make([]string, len(by))
		for i, name := range by {
			key[i] = map[string]string{
				"cluster": r.cluster, "account": r.Job.Account, "user": r.Job.User, "group": r.Job.Group,
				"partition": r.Job.Partition,
				"state":     r.Job.State, "gpu_model": model, "person": person, "supervisor": supervisor,
			}[name]
		}
		visit(key, part)
	}
}

func (w *world) dimensions() []string {
	all := []string{"cluster", "account", "user", "group", "partition", "state", "gpu_model", "person", "supervisor"}
	w.random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all[:w.random.IntN(3)]
}

// rates are what a run adds to each column in an hour.
func (r *run) rates() figures {
	gpus, rgu := orZero(r.GPUs), orZero(r.RGU)
	return figures{
		"cpu_hours": orZero(r.CPUs), "gpu_hours": gpus, "rgu_hours": rgu, "billed_rgu_hours": orZero(r.BilledRGU),
		"unknown_gpu_hours": gpus * one(r.RGU == nil), "unknown_billed_gpu_hours": gpus * one(r.BilledRGU == nil),
		"overbilled_rgu_hours": max(orZero(r.BilledRGU)-rgu, 0),
		"used_rgu_hours":       rgu * orZero(r.utilization),
		"wasted_rgu_hours":     rgu * (1 - orZero(r.utilization)) * one(r.utilization != nil),
		"unmeasured_rgu_hours": rgu * one(r.utilization == nil),
	}
}

// usage sums the runs by period and dimensions.
func (w *world) usage(runs []*run, periods []span, by ...string) sheet {
	want := sheet{}
	for _, r := range runs {
		for _, period := range periods {
			if seconds, ran := r.ranIn(period); ran {
				w.eachKey(r, by, func(key []string, part float64) {
					f := want.row(append([]string{period.label}, key...)...)
					f["jobs"]++
					f["uncounted_jobs"] += one(r.GPUs == nil)
					for column, rate := range r.rates() {
						f[column] += rate * part * seconds / hour
					}
				})
			}
		}
	}
	want.unknownIfLacking("gpu_hours", "uncounted_jobs")
	want.unknownIfLacking("rgu_hours", "uncounted_jobs", "unknown_gpu_hours")
	for _, column := range []string{"billed_rgu_hours", "overbilled_rgu_hours"} {
		want.unknownIfLacking(column, "uncounted_jobs", "unknown_billed_gpu_hours")
	}
	for _, column := range []string{"used_rgu_hours", "wasted_rgu_hours"} {
		want.unknownIfLacking(column, "uncounted_jobs", "unknown_gpu_hours", "unmeasured_rgu_hours")
	}
	return want
}

func (w *world) only(keep func(*run) bool) []*run {
	return slices.DeleteFunc(slices.Clone(w.runs), func(r *run) bool { return !keep(r) })
}

// keeping returns the sheet with only some columns.
func (s sheet) keeping(columns ...string) sheet {
	kept := sheet{}
	for key, f := range s {
		for _, column := range columns {
			kept.row(key)[column] = f[column]
		}
	}
	return kept
}
