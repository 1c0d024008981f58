package schemas

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

const outageKindPrefix = "OUTAGE_KIND_"

// Word returns the kind as the ledger stores and shows it.
func (k OutageKind) Word() string {
	return strings.ToLower(strings.TrimPrefix(k.String(), outageKindPrefix))
}

// OutageKindOf is the inverse of OutageKind.Word.
func OutageKindOf(word string) OutageKind {
	return OutageKind(OutageKind_value[outageKindPrefix+strings.ToUpper(word)])
}

// UnnamedReservationPrefix starts no real name, since those have no spaces.
const UnnamedReservationPrefix = "id "

// UnnamedReservation stands for the name of a run's reservation where the record has only its id. Slurm leaves out
// the name if the run starts in the same second as the reservation, so reports find it by the id and that second.
func UnnamedReservation(id int64) string { return fmt.Sprint(UnnamedReservationPrefix, id) }

// Key tells the outage from a cluster's others. A later report with the same key replaces it.
func (o *Outage) Key() string { return fmt.Sprint(o.Kind.Word(), " ", o.Name, " ", o.Since) }

// Validate reports an outage that the ledger cannot hold.
func (o *Outage) Validate() error {
	switch {
	case o.Since == 0:
		return errors.New("no start")
	case o.Until != 0 && o.Until < o.Since:
		return errors.New("the end is before the start")
	}
	_, err := hostlist.Count(o.Nodes)
	return cmp.Or(err, checkTimes(o.Since, o.Until))
}
