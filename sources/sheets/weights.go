package sheets

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/scheduler"
)

const (
	weightType = iota + 1
	weightValue
	weightPartition
	weightSince
	weightCluster
)

var weightColumns = input.Columns{
	"gputype": weightType, "gpu": weightType, "type": weightType, "gpumodel": weightType, "model": weightType,
	"billing": weightValue, "weight": weightValue, "billingweight": weightValue,
	"partition": weightPartition, "since": weightSince, "cluster": weightCluster, "clustername": weightCluster,
}

// Weights is the format of a table of GPU weights.
var Weights = scheduler.RatesFormat{
	Title:  "a table with the header gpu_type,billing",
	Starts: func(line, _ string) bool { return weightColumns.IsHeader(line, weightType, weightValue) },
	Read: func(files []scheduler.File) (all []*schemas.Snapshot, err error) {
		for _, file := range files {
			snapshots, err := ReadWeights(strings.NewReader(file.Text), file.Options)
			if err != nil {
				return nil, err
			}
			all = append(all, snapshots...)
		}
		return all, nil
	},
}

type weightRow struct {
	cluster, partition, tres string
	since                    int64
}

// ReadWeights reads gpu_type,billing[,partition] as one snapshot or, with a
// column since, as one for each date in order.
func ReadWeights(r io.Reader, opts input.Options) ([]*schemas.Snapshot, error) {
	weights := map[weightRow]float64{}
	var clusters []string
	err := eachRow(r, opts, "gpu_type,billing", weightColumns, []int{weightType, weightValue}, func(r *row) {
		key := weightRow{
			cluster: strings.ToLower(r.scope(weightCluster)), partition: r.scope(weightPartition),
			tres: gpuTRES(r.name(weightType)), since: r.instant(weightSince),
		}
		value := r.number(weightValue)
		if r.Has(weightSince) && key.since == 0 {
			r.fail("since is empty")
		}
		if earlier, seen := weights[key]; seen && earlier != value {
			r.fail("%s has two weights, %g and %g", key.tres, earlier, value)
		}
		weights[key], clusters = value, append(clusters, key.cluster)
	})
	own, clusterErr := input.OwnCluster(clusters, opts.Cluster)
	if err = cmp.Or(err, clusterErr); err != nil {
		return nil, opts.Wrap(err)
	}

	dated := map[int64]map[string]map[string]float64{}
	for key, value := range weights {
		// A row for no cluster holds for all, unless the cluster has its own.
		named := weightRow{own, key.partition, key.tres, key.since}
		if _, hasOwn := weights[named]; key != named && (key.cluster != "" || hasOwn) {
			continue
		}
		if dated[key.since] == nil {
			dated[key.since] = map[string]map[string]float64{}
		}
		if dated[key.since][key.partition] == nil {
			dated[key.since][key.partition] = map[string]float64{}
		}
		dated[key.since][key.partition][key.tres] = value
	}
	var snapshots []*schemas.Snapshot
	for _, since := range slices.Sorted(maps.Keys(dated)) {
		snapshot := &schemas.Snapshot{Since: since, Source: opts.Name, Weights: gpuWeights(dated[since])}
		snapshots = append(snapshots, snapshot)
	}
	return snapshots, nil
}

// gpuTRES returns the TRES of a type, which may be written as a GRES.
func gpuTRES(label string) string {
	label = strings.TrimPrefix(label, "gres/")
	if label == "" || label == "*" || strings.EqualFold(label, "gpu") {
		return schemas.TRESGPU
	}
	return schemas.TRESTypedGPU + strings.TrimPrefix(label, "gpu:")
}

// gpuWeights lays each partition's weights over those given for no partition.
func gpuWeights(byPartition map[string]map[string]float64) *schemas.Weights {
	weights := &schemas.Weights{GpusOnly: true}
	for _, name := range slices.Sorted(maps.Keys(byPartition)) {
		values := map[string]float64{}
		maps.Copy(values, byPartition[""])
		maps.Copy(values, byPartition[name])
		partition := &schemas.Partition{Name: name, Weights: input.SortedWeights(values)}
		weights.Partitions = append(weights.Partitions, partition)
	}
	return weights
}
