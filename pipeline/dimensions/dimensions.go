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
	add(&t, "awards", "", awardRows(book))
	for _, name := range book.Clusters() {
		cluster := book.Cluster(name)
		if max(cluster.Revision, book.RGURevision) <= revision {
			continue
		}
		add(&t, "settings", name, settingsRows(cluster))
		add(&t, "snapshots", name, snapshotRows(cluster))
		add(&t, "weights", name, overTime(cluster, weightRows))
		add(&t, "capacity", name, overTime(cluster, capacityRows))
		add(&t, "priority", name, overTime(cluster, priorityRows))
		add(&t, "qos", name, overTime(cluster, qosRows))
		add(&t, "associations", name, associationRows(cluster))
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

func associationsOf(epoch *rates.Epoch) inputs { return inputs{epoch.Associations} }

// whileUnchanged lists each row once for as long as it holds, so that a change to one of thousands does not
// repeat the rest. It skips the epochs whose inputs are those of the one before.
func whileUnchanged[Row comparable](
	cluster *rates.Cluster, from func(*rates.Epoch) inputs, rowsOf func(*rates.Epoch) []Row,
) []dated[Row] {
	var all []dated[Row]
	var previous inputs
	open := map[Row]int{}
	for _, epoch := range cluster.Epochs() {
		if from(epoch) == previous {
			continue
		}
		previous = from(epoch)
		still := make(map[Row]int, len(open))
		for _, row := range rowsOf(epoch) {
			i, found := open[row]
			if !found {
				i, all = len(all), append(all, dated[Row]{epoch.Since, schemas.LatestTime, row})
			}
			still[row] = i
		}
		for row, i := range open {
			if _, found := still[row]; !found {
				all[i].Until = epoch.Since
			}
		}
		open = still
	}
	return all
}
