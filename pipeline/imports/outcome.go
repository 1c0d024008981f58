package imports

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// Outcome counts a cluster's runs by what the import did to them. Each run is in one count.
type Outcome struct {
	New, Changed, Unchanged uint64
	// Unapplied are the runs that a record contradicts, and that stay as they are.
	Unapplied []*Unapplied
}

// Unapplied is the contradictions that were not applied for one reason.
type Unapplied struct {
	Runs           uint64
	Reason, Remedy string
	// Example is the first of them.
	Example string
}

// countUnapplied counts a record that leaves its run as it is.
func (c *Cluster) countUnapplied(standing, record *schemas.Job, verdict convert.Verdict) {
	contradictions := slices.DeleteFunc(convert.Differences(standing, record), func(d convert.Difference) bool {
		// A record of a run that was still open is old news, and no contradiction, on all but whose run it is.
		stale := verdict == convert.LessAdvanced && record.End == 0 && d.Fact != "user" && d.Fact != "account"
		return d.Minor || stale || !d.Contradicts() || d.Fact == "submit time"
	})
	if len(contradictions) == 0 || record.Submit != standing.Submit && verdict == convert.Taken {
		c.Unchanged++
		return
	}
	reason, remedy := whyUnapplied(c.Name, standing, record, verdict)
	i := slices.IndexFunc(c.Unapplied, func(u *Unapplied) bool { return u.Reason == reason })
	if i < 0 {
		example := fmt.Sprintf("job %d has %s", record.Key().ID, contradictions[0])
		i = len(c.Unapplied)
		c.Unapplied = append(c.Unapplied, &Unapplied{Reason: reason, Remedy: remedy, Example: example})
	}
	c.Unapplied[i].Runs++
}

func whyUnapplied(cluster string, standing, record *schemas.Job, verdict convert.Verdict) (reason, remedy string) {
	const replace = "--replace applies them all the same"
	switch verdict {
	case convert.LessAdvanced:
		return "the ledger has a later stage of the run, or one with an allocation",
			fmt.Sprintf("if the stored report is wrong, undo the change that `sluice explain --cluster %s %s` names",
				cluster, schemas.JobID{ID: record.Key().ID, Task: record.Key().Task})
	case convert.FewerFacts:
		var lacking []string
		stated := convert.StatedFacts(record)
		for i, known := range convert.StatedFacts(standing) {
			if known && !stated[i] {
				lacking = append(lacking, convert.Facts[i])
			}
		}
		return "the record lacks the " + strings.Join(lacking, " and ") + " that the stored one states", replace
	case convert.Joined:
		return "the record is cut at midnight, as by `sacct --truncate`, and the ledger has more of the run", replace
	default:
		return "the run was seen to hold more before it was resized", replace
	}
}
