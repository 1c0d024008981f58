package corrections

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The model is the rules of docs/corrections.md in plain Go. It shares no code with the product.

// stage is how far a run had come when it was reported.
type stage int

const (
	pending stage = iota
	running
	ended
)

// record is one report of one of the model's runs. An empty text is a fact that it does not state.
type record struct {
	id                       int
	stage                    stage
	user, account, partition string
	gpus, billing            int
	// start and length are in seconds from the run's submission. An open run has lasted that long so far.
	start, length int64
}

// submit spreads the runs over three months, and keeps their times off the hour.
func (r record) submit() int64 { return march.Unix() + int64(r.id)*3*24*3600 }

func (r record) facts() (count int) {
	for _, fact := range []string{r.user, r.account, r.partition} {
		if fact != "" {
			count++
		}
	}
	return count
}

// step is a change or a scrape, in the order in which they were made.
type step struct {
	// number is 0 for a scrape.
	number  uint64
	records []record
	replace bool
	// A step of rates adds a weight from since on, or removes the last one of that date if weight is 0.
	since  int64
	weight int
	undoes uint64
}

type model struct{ steps []step }

func (m *model) undone(number uint64) bool {
	return number != 0 && slices.ContainsFunc(m.steps, func(s step) bool {
		return s.undoes == number && !m.undone(s.number)
	})
}

// beats reports whether a later record takes the place of an earlier one.
func beats(later, earlier record, replace bool) bool {
	if later.stage != earlier.stage {
		return later.stage > earlier.stage
	}
	proven, before := later.start+later.length, earlier.start+earlier.length
	if later.stage == running && proven != before {
		return proven > before
	}
	return replace || later.facts() >= earlier.facts()
}

// jobs is what the view must show, had the undone changes never been made.
func (m *model) jobs() string {
	standing := map[int]record{}
	var weights []step
	for _, s := range m.steps {
		if m.undone(s.number) {
			continue
		}
		for _, r := range s.records {
			if earlier, known := standing[r.id]; !known || beats(r, earlier, s.replace) {
				standing[r.id] = r
			}
		}
		if s.weight > 0 {
			weights = append(weights, s)
		} else if last := lastIndex(weights, func(w step) bool { return w.since == s.since }); last >= 0 {
			weights = slices.Delete(weights, last, last+1)
		}
	}
	slices.SortStableFunc(weights, func(a, b step) int { return cmp.Compare(a.since, b.since) })
	var rows []string
	for _, id := range slices.Sorted(maps.Keys(standing)) {
		r := standing[id]
		billed := "0"
		if r.stage != pending {
			billed = ""
			if i := lastIndex(weights, func(w step) bool { return w.since <= r.submit()+r.start }); i >= 0 {
				billed = fmt.Sprint(float64(r.billing) / float64(weights[i].weight))
			}
		}
		rows = append(rows, fmt.Sprintf("%d,%s,%s,%s,%s,%d,%d,%s",
			id, r.user, r.account, r.partition, states[r.stage], r.length, r.gpus, billed))
	}
	return strings.Join(rows, "\n")
}

const modelledColumns = "SELECT job_id, user, account, partition, state, elapsed, gpus, billed_gpus FROM jobs " +
	"ORDER BY job_id"

var states = [...]string{pending: "PENDING", running: "RUNNING", ended: "COMPLETED"}

func lastIndex(steps []step, fits func(step) bool) int {
	for i, s := range slices.Backward(steps) {
		if fits(s) {
			return i
		}
	}
	return -1
}
