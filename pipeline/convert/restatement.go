package convert

import "github.com/sluice-hpc/sluice/schemas"

// Restatement sums, by account, the runs whose figures a change alters.
type Restatement map[Account]*Restated

// Account is an account of one cluster.
type Account struct{ Cluster, Name string }

// Restated is one account's altered runs. A run that moves from one account to another counts in both.
type Restated struct {
	Runs          uint64
	Before, After Hours
}

// Hours are the totals of some runs. Each leaves out what is unknown.
type Hours struct {
	GPU, RGU, BilledRGU, ScaledCPU float64
	// UnknownGPU is the GPU-hours that RGU leaves out.
	UnknownGPU float64
	// Cost leaves out the runs that could not be priced, which ran for Unpriced hours. Priced says that some could.
	Cost, Unpriced float64
	Priced         bool
}

// Add counts runs that have the same figures and lasted for so many seconds together.
func (h *Hours) Add(figures *schemas.Figures, hourlyCost *float64, seconds uint64) {
	hours := float64(seconds) / 3600
	gpus := orZero(figures.GPUs)
	h.GPU += gpus * hours
	h.RGU += orZero(figures.RGU) * hours
	h.BilledRGU += orZero(figures.BilledRGU) * hours
	h.ScaledCPU += float64(orZero(figures.CPUs)) * figures.Scaling * hours
	if hourlyCost == nil {
		h.Unpriced += hours
	} else {
		h.Cost, h.Priced = h.Cost+*hourlyCost*hours, true
	}
	if figures.RGU == nil {
		h.UnknownGPU += gpus * hours
	}
}

func orZero[T uint32 | float64](value *T) T {
	if value == nil {
		return 0
	}
	return *value
}

// Of returns an account's entry, which it adds if need be.
func (r Restatement) Of(cluster, account string) *Restated {
	key := Account{cluster, account}
	if r[key] == nil {
		r[key] = new(Restated)
	}
	return r[key]
}

// Replace counts a run that takes the place of another, or of none if before is nil.
func (r Restatement) Replace(cluster string, before, after *schemas.Run) {
	entry := r.Of(cluster, after.Job.Account)
	entry.Runs++
	entry.After.Add(after.Figures, after.HourlyCost, uint64(after.Elapsed()))
	if before == nil {
		return
	}
	if entry = r.Of(cluster, before.Job.Account); before.Job.Account != after.Job.Account {
		entry.Runs++
	}
	entry.Before.Add(before.Figures, before.HourlyCost, uint64(before.Elapsed()))
}
