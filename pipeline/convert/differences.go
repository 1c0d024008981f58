package convert

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Difference is one fact on which two reports of a run differ. A value is empty where a report does not state it.
type Difference struct {
	Fact, Before, After string
	// Minor says that no total rests on the fact.
	Minor bool
}

// Contradicts reports whether both reports state the fact.
func (d Difference) Contradicts() bool { return d.Before != "" && d.After != "" }

func (d Difference) String() string {
	return fmt.Sprintf("%s %s, not %s", d.Fact, cmp.Or(d.After, "none"), cmp.Or(d.Before, "none"))
}

// Differences lists what a later report says otherwise than an earlier one. Formats differ in what they leave out, so
// silence counts only on what figures rest on. The times are those that the ledger counts.
func Differences(before, after *schemas.Job) []Difference {
	earlier, later := schemas.Run{Job: before}, schemas.Run{Job: after}
	place(&earlier)
	place(&later)
	var differences []Difference
	compare := func(fact, a, b string, essential, minor bool) {
		if a != b && (essential || a != "" && b != "") {
			differences = append(differences, Difference{fact, a, b, minor})
		}
	}
	instants := func(fact string, a, b int64) {
		if a != b {
			compare(fact, instant(a), instant(b), true, false)
		}
	}
	compare("user", before.User, after.User, true, false)
	compare("account", before.Account, after.Account, true, false)
	compare("partition", before.Partition, after.Partition, true, false)
	compare("QOS", before.Qos, after.Qos, false, false)
	compare("wckey", before.Wckey, after.Wckey, false, false)
	compare("reservation", before.Reservation, after.Reservation, false, false)
	compare("state", before.State, after.State, true, false)
	instants("submit time", before.Submit, after.Submit)
	instants("start", earlier.Start, later.Start)
	instants("end", before.End, after.End)
	if a, b := earlier.Elapsed(), later.Elapsed(); a != b && earlier.Start == later.Start && before.End == after.End {
		compare("elapsed time", fmt.Sprint(a, " s"), fmt.Sprint(b, " s"), true, false)
	}
	if earlier.Start != 0 || later.Start != 0 {
		compare("allocation", before.Allocated, after.Allocated, true, false)
		compare("nodes", before.Nodes, after.Nodes, false, false)
	}
	compare("resources", before.ResourceIds, after.ResourceIds, false, false)
	compare("GPU model", before.GpuModel, after.GpuModel, true, false)
	compare("group", before.Group, after.Group, false, true)
	compare("name", before.Name, after.Name, false, true)
	return differences
}

func instant(seconds int64) string {
	if seconds == 0 {
		return ""
	}
	return time.Unix(seconds, 0).UTC().Format(time.RFC3339)
}
