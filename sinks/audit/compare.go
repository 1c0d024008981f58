package audit

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// comparedByDefault is how far back a comparison goes when it is not told.
const comparedByDefault = 7 * daySeconds

// Comparison is how the runs that ended in a period differ between a scheduler
// and the ledger. Open runs are left out, since they change as they are compared.
type Comparison struct {
	// Repairs are the scheduler's records of the runs that are missing or differ.
	Repairs []*schemas.Job

	extent                  Extent
	converter               *convert.Converter
	stored                  map[schemas.RunKey]Outcome
	seen                    map[schemas.RunKey]bool
	missing, differing      discrepancy
	onlyInLedger, malformed discrepancy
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

// Compare fetches a period's runs from one cluster's scheduler, and compares them
// with the ledger's.
func Compare(ctx context.Context, reader *report.Reader, book *rates.Book, extent Extent, now time.Time,
	fetch func(from, to time.Time, into schemas.Receiver) error,
) (*Comparison, error) {
	if extent.To >= schemas.LatestTime {
		scrapes, err := reader.Scrapes(ctx)
		if err != nil {
			return nil, err
		}
		extent.To = now.Unix()
		for _, s := range scrapes {
			// What ended since a live scraper last looked is not missing yet.
			if s.Cluster == extent.Cluster && !s.Overdue(now) {
				extent.To = max(s.Succeeded().Unix(), extent.From+1)
			}
		}
	}
	if extent.From == 0 {
		extent.From = extent.To - comparedByDefault
	}
	c := &Comparison{extent: extent, converter: convert.New(book), stored: map[schemas.RunKey]Outcome{}, seen: map[schemas.RunKey]bool{}}
	if err := EachOutcome(ctx, reader, extent.Cluster, extent.From, extent.To, func(o Outcome) { c.stored[o.Key] = o }); err != nil {
		return nil, err
	}
	if err := fetch(time.Unix(extent.From, 0), time.Unix(extent.To, 0), c); err != nil {
		return nil, err
	}
	for key, stored := range c.stored {
		if !c.seen[key] && stored.Ended && stored.Start != 0 && c.covers(stored.Until) {
			c.onlyInLedger.add(key.ID, stored.GPUHours)
		}
	}
	return c, nil
}

func (c *Comparison) covers(end int64) bool { return c.extent.From <= end && end < c.extent.To }

// Job compares one of the scheduler's records.
func (c *Comparison) Job(job *schemas.Job) error {
	key := job.Key()
	if c.seen[key] {
		return nil
	}
	if c.seen[key] = true; !c.covers(job.End) {
		return nil
	}
	run := c.converter.Convert(c.extent.Cluster, job, 0)
	var gpuHours float64
	if run.GPUs != nil {
		gpuHours = float64(*run.GPUs) * float64(run.Elapsed()) / 3600
	}
	switch stored, found := c.stored[key]; {
	case !found:
		c.missing.add(key.ID, gpuHours)
	case !stored.Ended || stored.State != job.State || stored.Allocated != job.Allocated || stored.Start != run.Start || stored.Until != run.Until:
		c.differing.add(key.ID, max(gpuHours-stored.GPUHours, stored.GPUHours-gpuHours))
	default:
		return nil
	}
	// The source reuses the job and its strings, so the copy needs bytes of its own.
	encoded, err := job.MarshalVT()
	if err != nil {
		return err
	}
	c.Repairs = append(c.Repairs, new(schemas.Job))
	return c.Repairs[len(c.Repairs)-1].UnmarshalVTUnsafe(encoded)
}

// Reject counts a record of the scheduler that could not be compared.
func (c *Comparison) Reject(*schemas.Reject) error {
	c.malformed.add(0, 0)
	return nil
}

// Findings reports the differences; repaired says that Repairs were published.
func (c *Comparison) Findings(repaired bool) []Finding {
	finding := Finding{
		Check: "scheduler", Cluster: c.extent.Cluster,
		Cause: fmt.Sprintf("compared %s from %s to %s", Count(len(c.seen), "run"), at(c.extent.From), at(c.extent.To)),
	}
	findings := []Finding{finding}
	add := func(d discrepancy, what string, mended bool, remedy string) {
		if d.runs == 0 {
			return
		}
		finding.Fault, finding.GPUHours, finding.Cause, finding.Remedy = !mended, d.gpuHours, Count(d.runs, "run")+" "+what, remedy
		if d.lowestID != 0 {
			finding.Cause += fmt.Sprintf(", such as job %d", d.lowestID)
		}
		if mended {
			finding.Cause, finding.Remedy = "repaired: "+finding.Cause, ""
		}
		findings = append(findings, finding)
	}
	add(c.missing, "missing from the ledger", repaired, "run this again with --repair")
	add(c.differing, "with another state, time or allocation in the ledger", repaired, "run this again with --repair")
	add(c.onlyInLedger, "in the ledger that the scheduler does not report", false,
		"the scheduler may have purged them; otherwise they were imported under the wrong cluster or time zone")
	add(c.malformed, "of the scheduler that could not be read", false, "see the reasons in `rejects` after a scrape")
	return findings
}
