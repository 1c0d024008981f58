// Package dimensions lays the rates out as the small tables that views read.
package dimensions

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Since returns the lookups that changed after a revision; all of them for 0.
// The JSON names of their rows are the fields that the views extract.
func Since(book *rates.Book, revision uint64) ([]schemas.Lookup, error) {
	var t tables
	add(&t, "rgu", "", rguRows(book.RGU))
	add(&t, "set_aside", "", book.SetAside)
	add(&t, "changes", "", changeRows(book))
	add(&t, "memberships", "", membershipRows(book))
	add(&t, "site", "", siteRows(book))
	add(&t, "awards", "", awardRows(book))
	addInvoices(&t, book, revision)
	for _, name := range book.Clusters() {
		cluster := book.Cluster(name)
		if max(cluster.Revision, book.RGURevision) <= revision {
			continue
		}
		add(&t, "settings", name, settingsRows(cluster))
		add(&t, "snapshots", name, snapshotRows(cluster))
		add(&t, "weights", name, overTime(cluster, weightRows))
		add(&t, "capacity", name, overTime(cluster, capacityRows))
		add(&t, "node_capacity", name, nodeCapacityRows(cluster))
		add(&t, "priority", name, overTime(cluster, priorityRows))
		add(&t, "qos", name, overTime(cluster, qosRows))
		add(&t, "associations", name, associationRows(cluster))
		add(&t, "parents", name, parentRows(cluster))
		add(&t, "caps", name, capRows(cluster))
		add(&t, "contributions", name, contributionRows(cluster))
	}
	for i := range t.lookups {
		t.lookups[i].Version = book.Revision
	}
	return t.lookups, t.err
}

type tables struct {
	lookups []schemas.Lookup
	err     error
}

func add[Row any](t *tables, kind, cluster string, rows []Row) {
	encoded, err := json.Marshal(append([]Row{}, rows...)) // never null
	if err != nil {
		t.err = fmt.Errorf("encoding the %s of %q: %w", kind, cluster, err)
	}
	t.lookups = append(t.lookups, schemas.Lookup{Kind: kind, Cluster: cluster, Rows: encoded})
}

// dated is a row that holds in [Since, Until).
type dated[Row comparable] struct {
	Since, Until int64
	Row          Row
}

// MarshalJSON puts the dates among the row's own fields.
func (d dated[Row]) MarshalJSON() ([]byte, error) {
	row, err := json.Marshal(d.Row)
	if err != nil {
		return nil, err
	}
	return append(fmt.Appendf(nil, `{"since":%d,"until":%d,`, d.Since, d.Until), row[1:]...), nil
}

// overTime lists the rows of each epoch. While all of them stay the same, they
// are listed once.
func overTime[Row comparable](cluster *rates.Cluster, rowsOf func(*rates.Epoch) []Row) []dated[Row] {
	var all []dated[Row]
	var previous []Row
	for _, epoch := range cluster.Epochs() {
		if rows := rowsOf(epoch); !slices.Equal(rows, previous) {
			for _, row := range rows {
				all = append(all, dated[Row]{Since: epoch.Since, Row: row})
			}
			previous = rows
		}
		for i := len(all) - len(previous); i < len(all); i++ {
			all[i].Until = epoch.Until
		}
	}
	return all
}

// inputs are the snapshots that an epoch's rows follow from.
type inputs [4]*schemas.Snapshot

// changingEpochs returns the first epoch, and those whose inputs are not those of the one before.
func changingEpochs(cluster *rates.Cluster, inputsOf func(*rates.Epoch) inputs) []*rates.Epoch {
	same := func(a, b *rates.Epoch) bool { return inputsOf(a) == inputsOf(b) }
	return slices.CompactFunc(slices.Clone(cluster.Epochs()), same)
}

// whileUnchanged lists each row of some epochs once for as long as it holds, so that a change to one of thousands
// does not repeat the rest.
func whileUnchanged[Row comparable](epochs []*rates.Epoch, rowsOf func(*rates.Epoch) []Row) (all []dated[Row]) {
	var open map[Row]int
	for _, epoch := range epochs {
		all, open = carryOn(all, open, rowsOf(epoch), epoch.Since)
	}
	return all
}

// carryOn ends the open rows that are not among those that hold from now on, and starts those that are new.
// open and stillOpen give the rows' places in the list.
func carryOn[Row comparable](
	all []dated[Row], open map[Row]int, rows []Row, now int64,
) (longer []dated[Row], stillOpen map[Row]int) {
	for _, row := range rows {
		if _, repeated := stillOpen[row]; repeated {
			continue
		}
		i, found := open[row]
		if !found {
			i, all = len(all), append(all, dated[Row]{now, schemas.LatestTime, row})
		}
		if stillOpen == nil {
			stillOpen = make(map[Row]int, len(rows))
		}
		stillOpen[row] = i
	}
	for row, i := range open {
		if _, found := stillOpen[row]; !found {
			all[i].Until = now
		}
	}
	return all, stillOpen
}
