package audit

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// comparedByDefault is how far back a comparison goes when it is not told.
const comparedByDefault = 7 * daySeconds

// Comparison is how the runs that ended in a period differ between a scheduler and the ledger. Open runs are left out,
// since they change as they are compared.
type Comparison struct {
	// Repairs are the scheduler's records of the runs that are missing or differ. Replacements are those among them
	// that would not win by the usual order, since the ledger's report states more.
	Repairs, Replacements []*schemas.Job

	extent    Extent
	converter *convert.Converter
	stored    map[schemas.RunKey]schemas.Report
	// reported has what the scheduler's records of each run come to.
	reported map[schemas.RunKey]*schemas.Job
	// compared counts those of them that ended in the period.
	compared int
	// example is a difference in the earliest run that has one.
	example string

	missing, differing, beyondRepair, onlyInLedger, malformed discrepancy
}

type discrepancy struct {
	runs     uint64
	gpuHours float64
	lowestID uint64
}

func (d *discrepancy) add(id uint64, gpuHours float64) {
	if d.runs, d.gpuHours = d.runs+1, d.gpuHours+gpuHours; d.runs == 1 || id < d.lowestID {
		d.lowestID = id
	}
}

func gpuHoursOf(run *schemas.Run) float64 {
	var hours convert.Hours
	hours.Add(run.Figures, run.HourlyCost, uint64(run.Elapsed()))
	return hours.GPU
}

// Fetch reads the runs that touch [from, to) from a scheduler.
type Fetch func(from, to time.Time, into schemas.Receiver) error

// Compare fetches the runs of the audit's extent, which names one cluster, and compares them with the ledger's.
func (a *Audit) Compare(ctx context.Context, fetch Fetch) (*Comparison, error) {
	extent, err := a.comparedPeriod(ctx)
	if err != nil {
		return nil, err
	}
	c := &Comparison{
		extent: extent, converter: convert.New(a.Book),
		stored: map[schemas.RunKey]schemas.Report{}, reported: map[schemas.RunKey]*schemas.Job{},
	}
	filter := schemas.RunFilter{Cluster: extent.Cluster, To: extent.To, ReachFrom: extent.From}
	if err := a.Ledger.EachStored(ctx, filter, func(stored schemas.Report) error {
		c.stored[stored.Job.Key()] = stored
		return nil
	}); err != nil {
		return nil, err
	}
	if err := fetch(time.Unix(extent.From, 0), time.Unix(extent.To, 0), c); err != nil {
		return nil, err
	}
	for _, key := range slices.SortedFunc(maps.Keys(c.reported), compareKeys) {
		if job := c.reported[key]; c.covers(job.End) {
			c.compared++
			c.compareRun(key, job)
		}
	}
	for key, stored := range c.stored {
		if c.reported[key] != nil || !c.covers(stored.Job.End) {
			continue
		}
		if run := c.converter.Run(extent.Cluster, stored.Job); run.Start != 0 {
			c.onlyInLedger.add(key.ID, gpuHoursOf(&run))
		}
	}
	return c, nil
}

func (a *Audit) comparedPeriod(ctx context.Context) (Extent, error) {
	extent := a.Extent
	if extent.To >= schemas.LatestTime {
		scrapes, err := a.Reader.Scrapes(ctx)
		if err != nil {
			return extent, err
		}
		extent.To = a.Now.Unix()
		for _, s := range scrapes {
			// What ended since a live scraper last looked is not missing yet.
			if s.Cluster == extent.Cluster && !s.Overdue(a.Now) {
				extent.To = max(s.Succeeded().Unix(), extent.From+1)
			}
		}
	}
	if extent.From == 0 {
		extent.From = extent.To - comparedByDefault
	}
	return extent, nil
}

func (c *Comparison) covers(end int64) bool { return c.extent.From <= end && end < c.extent.To }

func compareKeys(a, b schemas.RunKey) int {
	return cmp.Or(cmp.Compare(a.Submit, b.Submit), cmp.Compare(a.ID, b.ID), cmp.Compare(a.Task, b.Task),
		cmp.Compare(a.Attempt, b.Attempt))
}

// Job takes one of the scheduler's records. A log or a retried query may give a run several, which are ranked as the
// ledger ranks them. A repair could otherwise publish a record that the scheduler has since corrected.
func (c *Comparison) Job(job *schemas.Job) error {
	if job.IsStateChange() {
		return nil
	}
	key := job.Key()
	job = job.Clone() // the source reuses the job and its strings
	if earlier := c.reported[key]; earlier != nil {
		standing, _ := convert.Reconcile(key, []schemas.Report{{Job: earlier}, {Job: job}})
		job = standing.Job
	}
	if stored, found := c.stored[key]; found && len(materialDifferences(stored.Job, job)) == 0 {
		job = stored.Job // Most runs agree, and one copy of each halves the memory.
	}
	c.reported[key] = job
	return nil
}

// compareRun counts how the ledger differs from the scheduler's record of an ended run, and notes the repair.
func (c *Comparison) compareRun(key schemas.RunKey, job *schemas.Job) {
	run := c.converter.Run(c.extent.Cluster, job)
	stored, found := c.stored[key]
	if !found {
		c.missing.add(key.ID, gpuHoursOf(&run))
		c.Repairs = append(c.Repairs, job)
		return
	}
	differences := materialDifferences(stored.Job, job)
	if len(differences) == 0 {
		return
	}
	// Where the times and the allocation agree, it is all of the run's hours that are booked to the wrong name.
	before := c.converter.Run(c.extent.Cluster, stored.Job)
	size := cmp.Or(math.Abs(gpuHoursOf(&run)-gpuHoursOf(&before)), gpuHoursOf(&run))
	repairedBy := func(replaces bool) (convert.Verdict, bool) {
		report := schemas.Report{Job: job, Envelope: schemas.Envelope{Replaces: replaces}}
		standing, verdicts := convert.Reconcile(key, []schemas.Report{stored, report})
		return verdicts[1], len(materialDifferences(standing.Job, job)) == 0
	}
	switch verdict, repaired := repairedBy(false); {
	case repaired:
		c.Repairs = append(c.Repairs, job)
	case verdict == convert.Taken:
		return // the ledger keeps what a resized run was seen to hold, which the scheduler has lost
	default:
		if _, repaired := repairedBy(true); !repaired {
			c.beyondRepair.add(key.ID, size)
			return
		}
		c.Replacements = append(c.Replacements, job)
	}
	c.differing.add(key.ID, size)
	c.example = cmp.Or(c.example, fmt.Sprintf(" (the scheduler gives job %d %s)", key.ID, differences[0]))
}

// materialDifferences are those that change a total. A scheduler's silence on a fact is none.
func materialDifferences(stored, reported *schemas.Job) []convert.Difference {
	return slices.DeleteFunc(convert.Differences(stored, reported), func(d convert.Difference) bool {
		return d.Minor || d.After == "" && d.Fact != "start"
	})
}

// Reject counts a record of the scheduler that could not be compared.
func (c *Comparison) Reject(*schemas.Reject) error {
	c.malformed.add(0, 0)
	return nil
}

// Findings reports the differences; repaired says that Repairs and Replacements were published.
func (c *Comparison) Findings(repaired bool) []Finding {
	finding := Finding{Check: "scheduler", Cluster: c.extent.Cluster, Cause: fmt.Sprintf("compared %s from %s to %s",
		table.Counted(c.compared, "run"), table.UnixInstant(c.extent.From), table.UnixInstant(c.extent.To))}
	findings := []Finding{finding}
	add := func(d discrepancy, what string, mended bool, remedy string) {
		if d.runs == 0 {
			return
		}
		finding.Fault, finding.GPUHours, finding.Remedy = !mended, d.gpuHours, remedy
		if finding.Cause = table.Counted(d.runs, "run") + " " + what; d.lowestID != 0 {
			finding.Cause += fmt.Sprintf(", such as job %d", d.lowestID)
		}
		if mended {
			finding.Cause, finding.Remedy = "repaired: "+finding.Cause, ""
		}
		findings = append(findings, finding)
	}
	const repair = "run this again with --repair"
	add(c.missing, "missing from the ledger", repaired, repair)
	add(c.differing, "with other facts in the ledger"+c.example, repaired, repair)
	add(c.beyondRepair, "that ran by the ledger, and not by the scheduler", false,
		fmt.Sprintf("if the ledger is wrong, undo the change that `sluice explain --cluster %s %d` names",
			c.extent.Cluster, c.beyondRepair.lowestID))
	add(c.onlyInLedger, "in the ledger that the scheduler does not report", false,
		"the scheduler may have purged them; otherwise they were imported under the wrong cluster or time zone")
	add(c.malformed, "of the scheduler that could not be read", false,
		"after a scrape, `sluice rejects --cluster "+c.extent.Cluster+"` has the reasons")
	return findings
}
