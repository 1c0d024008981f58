package simulate

import "iter"

// Run is one run of a job. Times are Unix seconds, and 0 means "none".
type Run struct {
	JobID uint64
	// ArrayID is 0 outside arrays, and Task then means nothing.
	ArrayID uint64
	Task    uint32
	// Requeued marks a job's second run, which keeps the billing of its first.
	Requeued bool

	Name, User, Group, Account, Partition, QOS, WorkDir string

	State            string
	ExitCode, Signal int
	// Reason is why the job last had to wait, or "None".
	Reason     string
	Backfilled bool
	Priority   uint32

	Submit, Eligible, Start, End int64
	// Elapsed and TimeLimit are seconds.
	Elapsed, TimeLimit int64

	// The rest is what the run asked for, and held if it started.
	Nodes     string
	NodeCount int
	CPUs      int
	MemMiB    int
	GPUs      int
	// GPUType is the site's label, empty where the record shows none.
	GPUType  string
	GPUModel string
	Billing  int64
	// RGU and BilledRGU are on the scale iguane-1.0.
	RGU, BilledRGU float64

	owner *user
	slot  *slot
}

// At returns the run as it stood at an instant between its submission and the
// end of the simulated period.
func (r Run) At(now int64) Run {
	if r.End != 0 && r.End <= now {
		return r
	}
	r.End, r.ExitCode, r.Signal = 0, 0, 0
	if r.Start != 0 && r.Start <= now {
		r.State, r.Elapsed = "RUNNING", now-r.Start
	} else {
		r.State, r.Start, r.Elapsed, r.Backfilled = "PENDING", 0, 0, false
	}
	return r
}

// Totals are the true sums over some runs. A running one counts for its elapsed time.
type Totals struct {
	Runs, Running, Pending       int64
	CPUSeconds, GPUSeconds       int64
	RGUSeconds, BilledRGUSeconds float64
}

// Add counts one run.
func (t *Totals) Add(r *Run) {
	t.Runs++
	switch r.State {
	case "RUNNING":
		t.Running++
	case "PENDING":
		t.Pending++
	}
	t.CPUSeconds += r.Elapsed * int64(r.CPUs)
	t.GPUSeconds += r.Elapsed * int64(r.GPUs)
	t.RGUSeconds += float64(r.Elapsed) * r.RGU
	t.BilledRGUSeconds += float64(r.Elapsed) * r.BilledRGU
}

// Sum returns the totals of some runs.
func Sum(runs iter.Seq[*Run]) Totals {
	var totals Totals
	for run := range runs {
		totals.Add(run)
	}
	return totals
}

// Totals returns the totals of the whole history, which it runs through.
func (c *Cluster) Totals() Totals { return Sum(c.inOrder) }
