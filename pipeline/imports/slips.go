package imports

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// checkTwins looks at two runs of one job that are a zone offset apart. They are one run if the earlier is a guess in
// the repeated hour, and a slip if all their times are shifted alike.
func (c *Cluster) checkTwins(a, b *run) error {
	if a.key.Submit > b.key.Submit {
		a, b = b, a
	}
	earlier, later := c.reports(a), c.reports(b)
	if len(earlier) == 0 || len(later) == 0 {
		return nil // an undo has just removed the stored one
	}
	shift := b.key.Submit - a.key.Submit
	if int64(earlier[0].Job.RepeatedSeconds) == shift {
		b.stored, b.records = cmp.Or(b.stored, a.stored), slices.Sorted(slices.Values(append(b.records, a.records...)))
		a.records = nil
		return nil
	}
	if !convert.AreTwins(earlier[0].Job, later[0].Job) {
		return nil
	}
	job, apart := a.key.ID, shortDuration(shift)
	stored := cmp.Or(a.stored, b.stored)
	if stored == nil {
		return fmt.Errorf("%w: the files have job %d twice, %s apart, so they were written in different time zones; "+
			"import each with its own --timezone", ErrRefused, job, apart)
	}
	direction := "later"
	if stored == b.stored {
		direction = "earlier"
	}
	remedy := "give the zone that this file was written in with --timezone"
	if stored.Change != 0 {
		remedy += fmt.Sprintf(", or, if the stored runs are the wrong ones, run `sluice undo %d` first", stored.Change)
	}
	return fmt.Errorf("%w: job %d is a run that %s has already, with every time %s %s, so the two were read in "+
		"different time zones and would count twice; %s", ErrRefused, job, c.Name, apart, direction, remedy)
}

// shortDuration spells a whole number of minutes as "5 h" or "5 h 30 min".
func shortDuration(seconds int64) string {
	if minutes := seconds / 60 % 60; minutes != 0 {
		return fmt.Sprintf("%d h %d min", seconds/3600, minutes)
	}
	return fmt.Sprintf("%d h", seconds/3600)
}

// sampledRecords is how many of the first chunk's records are looked for in other clusters.
const sampledRecords = 200

// checkCopies looks whether records that name no cluster are the runs of another. That is a slip if the ledger has
// runs of both. If it has none of this one, the user may be renaming the other, and is told.
func (c *Cluster) checkCopies() error {
	sample := map[schemas.RunKey]*schemas.Job{}
	var runs []*run
	for i := 0; i < len(c.held); i += len(c.held)/sampledRecords + 1 {
		sample[c.held[i].key], runs = c.decode(c.held[i]), append(runs, &run{key: c.held[i].key})
	}
	filter := c.filterFor(runs, func(*run) bool { return true })
	for _, filter.Cluster = range slices.Sorted(maps.Keys(c.parent.stored)) {
		overlaps := func(s stretch) bool { return s.first < filter.To && filter.From <= s.last }
		if filter.Cluster == c.Name || !slices.ContainsFunc(c.parent.stored[filter.Cluster], overlaps) {
			continue
		}
		ids, err := c.findCopies(filter, sample)
		switch {
		case err != nil:
			return err
		case len(ids) == 0:
		case len(c.stored) > 0:
			return fmt.Errorf("%w: job %d, with its user, times and allocation, is a run of cluster %s, "+
				"and would count under %s as well", ErrRefused, slices.Min(ids), filter.Cluster, c.Name)
		default:
			c.parent.Notices = append(c.parent.Notices, fmt.Sprintf(
				"Cluster %s has these runs too, such as job %d. Until one of the two is gone, they count twice.",
				filter.Cluster, slices.Min(ids)))
		}
	}
	return nil
}

// findCopies returns the ids of the sampled runs that another cluster has. It reads that cluster's whole reports only
// if it has one of the keys.
func (c *Cluster) findCopies(filter schemas.RunFilter, sample map[schemas.RunKey]*schemas.Job) ([]uint64, error) {
	shared := false
	err := c.parent.Ledger.EachStoredKey(c.parent.ctx, filter, func(stored schemas.StoredKey) {
		shared = shared || sample[stored.Key] != nil
	})
	if err != nil || !shared {
		return nil, err
	}
	var ids []uint64
	err = c.parent.Ledger.EachStored(c.parent.ctx, filter, func(stored schemas.Report) error {
		job := sample[stored.Job.Key()]
		if job != nil && !slices.ContainsFunc(convert.Differences(stored.Job, job), convert.Difference.Contradicts) {
			ids = append(ids, job.Key().ID)
		}
		return nil
	})
	return ids, err
}
