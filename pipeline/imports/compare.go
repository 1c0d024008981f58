package imports

import (
	"cmp"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// run is what a chunk and the ledger have under one key.
type run struct {
	key schemas.RunKey
	// records are indexes into Cluster.held.
	records []int
	// inLedger says that the ledger has the run. stored is nil until the whole of it has been read.
	inLedger bool
	storedAs schemas.StoredKey
	stored   *schemas.Report
	// others counts the other runs of the same job and task, and other is the first of them.
	others int
	other  *run
}

// chunk is the runs that the held records report on, and the stored ones near them that have the same ids.
type chunk struct {
	runs  []*run
	byKey map[schemas.RunKey]*run
	// byJob gives the first run of each job and task. Its keys have no submit time.
	byJob map[schemas.RunKey]*run
}

func (k *chunk) at(key schemas.RunKey) *run {
	if found := k.byKey[key]; found != nil {
		return found
	}
	added := &run{key: key}
	k.runs, k.byKey[key] = append(k.runs, added), added
	key.Submit = 0
	if first := k.byJob[key]; first == nil {
		k.byJob[key] = added
	} else {
		first.others, first.other = first.others+1, cmp.Or(first.other, added)
	}
	return added
}

// mayBeTwin reports whether the run and the only other one of its job are a zone offset apart.
func (r *run) mayBeTwin() bool {
	return r.others == 1 && (!r.inLedger || !r.other.inLedger) && convert.IsZoneShift(r.other.key.Submit-r.key.Submit)
}

// compare counts what the held records do to the ledger, or refuses them.
func (c *Cluster) compare() error {
	k := &chunk{byKey: make(map[schemas.RunKey]*run, len(c.held)), byJob: make(map[schemas.RunKey]*run, len(c.held))}
	for i, record := range c.held {
		r := k.at(record.key)
		r.records = append(r.records, i)
	}
	if c.chunks == 0 && !c.vouched {
		if err := c.checkCopies(); err != nil {
			return err
		}
	}
	if err := c.readStored(k); err != nil {
		return err
	}
	for _, r := range k.runs {
		if r.mayBeTwin() {
			if err := c.checkTwins(r, r.other); err != nil {
				return err
			}
		}
	}
	for _, r := range k.runs {
		if len(r.records) > 0 && c.countOnce(r.key) {
			c.count(r)
		}
	}
	return nil
}

// readStored reads the keys of the stored runs, and then the whole of those that a record does not merely repeat.
func (c *Cluster) readStored(k *chunk) error {
	ctx, ledger := c.parent.ctx, c.parent.Ledger
	filter := c.filterFor(k.runs, func(r *run) bool { return c.nearStored(r.key.Submit) })
	if filter.IDs == nil {
		return nil
	}
	err := ledger.EachStoredKey(ctx, filter, func(stored schemas.StoredKey) {
		job := stored.Key
		if job.Submit = 0; k.byJob[job] != nil {
			r := k.at(stored.Key)
			r.inLedger, r.storedAs = true, stored
		}
	})
	if err != nil {
		return err
	}
	filter = c.filterFor(k.runs, func(r *run) bool {
		return r.mayBeTwin() || r.inLedger && len(r.records) > 0 && !c.repeatsStored(r)
	})
	if filter.IDs == nil {
		return nil
	}
	return ledger.EachStored(ctx, filter, func(stored schemas.Report) error {
		if r := k.byKey[stored.Job.Key()]; r != nil {
			r.stored = &stored
		}
		return nil
	})
}

// filterFor picks the stored runs that have the ids of some runs, and are near them in time.
func (c *Cluster) filterFor(runs []*run, wanted func(*run) bool) schemas.RunFilter {
	filter := schemas.RunFilter{Cluster: c.Name, From: schemas.LatestTime}
	for _, r := range runs {
		if wanted(r) {
			filter.IDs = append(filter.IDs, r.key.ID)
			filter.From = min(filter.From, r.key.Submit-convert.LongestZoneShift)
			filter.To = max(filter.To, r.key.Submit+convert.LongestZoneShift)
		}
	}
	return filter
}

// repeatsStored reports whether the run's records are, byte for byte, the report that stands.
func (c *Cluster) repeatsStored(r *run) bool {
	differs := func(i int) bool { return c.hash(c.held[i]) != r.storedAs.Hash }
	return r.inLedger && !slices.ContainsFunc(r.records, differs)
}

// reports returns the stored report, if there is one, and then those that the records would be.
func (c *Cluster) reports(r *run) []schemas.Report {
	var reports []schemas.Report
	if r.stored != nil {
		reports = append(reports, *r.stored)
	}
	envelope := schemas.Envelope{Cluster: c.Name, Replaces: c.parent.Replace, FormatVersion: schemas.FormatVersion}
	for _, i := range r.records {
		reports = append(reports, schemas.Report{Job: c.decode(c.held[i]), Envelope: envelope})
	}
	return reports
}

// count adds a run to the outcome.
func (c *Cluster) count(r *run) {
	switch {
	case c.repeatsStored(r):
		c.Unchanged++
		return
	case r.stored == nil && !c.parent.DryRun:
		c.New++
		return
	}
	reports := c.reports(r)
	standing, verdicts := convert.Reconcile(r.key, reports)
	price := func(job *schemas.Job) *schemas.Run { return new(c.parent.converter.Run(c.Name, job)) }
	switch {
	case r.stored == nil:
		c.New++
		c.parent.Restated.Replace(c.Name, nil, price(standing.Job.Clone())) // the entry keeps the account's name
	case len(convert.Differences(r.stored.Job, standing.Job)) > 0 || convert.ChangesUse(r.stored.Job, standing.Job):
		c.Changed++
		c.parent.Restated.Replace(c.Name, price(r.stored.Job), price(standing.Job.Clone()))
	default:
		c.countUnapplied(standing.Job, reports[len(reports)-1].Job, verdicts[len(reports)-1])
	}
}
