// Package infer recovers a cluster's billing weights from its jobs alone.
//
// Each run bounds the weights, since its billing is their truncated sum or maximum. The weights changed wherever no
// weights fit the runs on both sides. A weight is stated only if every model that fits the runs agrees on it.
package infer

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// Result is what a cluster's runs show of its weights.
type Result struct {
	// Rows list the GPU weights, including those that the runs cannot tell.
	Rows []Row
	// Backdated are the scraped changes that the runs show to have happened earlier.
	Backdated []Backdated
	// Event puts the weights that were found in place of any earlier inference. It is nil if it would change nothing.
	Event *schemas.RatesEvent
}

// Weights infers a cluster's weights from its runs. Earlier inferences in the book do not affect what it finds.
func Weights(book *rates.Book, cluster string, samples []Sample) (Result, error) {
	withoutInferred := book.Clone()
	if err := withoutInferred.Apply(book.Revision+1, cluster, &schemas.RatesEvent{RemoveInferred: true}); err != nil {
		return Result{}, err
	}
	periods := Periods(samples)
	result := Result{Rows: Rows(periods), Backdated: backdate(convert.New(withoutInferred), cluster, samples)}
	found := snapshots(withoutInferred.Cluster(cluster), periods, result.Backdated)
	earlier := slices.DeleteFunc(slices.Clone(book.Cluster(cluster).Snapshots), func(s *schemas.Snapshot) bool {
		return s.Origin != schemas.Origin_ORIGIN_INFERRED
	})
	if !slices.EqualFunc(earlier, found, func(a, b *schemas.Snapshot) bool { return proto.Equal(a, b) }) {
		result.Event = &schemas.RatesEvent{RemoveInferred: true, Snapshots: found}
	}
	return result, nil
}
