package worker

import (
	"context"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// DuplicateFinder is the part of the sink with which a run that stands under two keys is found and mended.
type DuplicateFinder interface {
	EachIdentity(
		ctx context.Context, cluster string, first, last int64, with schemas.Traits, visit func(schemas.RunIdentity),
	) error
	DeleteDuplicates(ctx context.Context, cluster string, keys []schemas.RunKey) error
}

// dropDuplicates leaves one row for each run that has one with a partial key too.
func (in *insertion) dropDuplicates(ctx context.Context) error {
	for cluster, lifetime := range in.lifetimes {
		pairs, err := in.findDuplicates(ctx, cluster, lifetime[0], lifetime[1])
		if err != nil {
			return err
		}
		if len(pairs) == 0 {
			continue
		}
		// The dropped report is first indexed under the key that stays, so that undoing that row's import restores it.
		var dropped []schemas.RunKey
		err = in.Sink.Write(ctx, func(rows schemas.RowWriter) error {
			provenance := in.provenance(schemas.Envelope{Cluster: cluster})
			for _, pair := range pairs {
				entry := schemas.IndexEntry{Sequence: pair.Dropped.Sequence, Change: pair.Dropped.Change}
				provenance.Sequence, provenance.Change = entry.Sequence, entry.Change
				rows.Index(provenance, pair.Kept.Key, entry)
				dropped = append(dropped, pair.Dropped.Key)
			}
			return nil
		})
		if err == nil {
			err = in.Sink.DeleteDuplicates(ctx, cluster, dropped)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// findDuplicates costs one small query in a ledger without partial keys.
func (s *session) findDuplicates(
	ctx context.Context, cluster string, first, last int64,
) (pairs []convert.Duplicate, err error) {
	partial := convert.PartialKeys{}
	err = s.Sink.EachIdentity(ctx, cluster, first, last, schemas.TraitsOfPartialKey, partial.Add)
	if err != nil || len(partial) == 0 {
		return nil, err
	}
	// Tasks without raw ids may match one another's rows, so each dropped row is listed once.
	seen := map[schemas.RunKey]bool{}
	err = s.Sink.EachIdentity(ctx, cluster, first, last, 0, func(row schemas.RunIdentity) {
		for _, pair := range partial.DuplicatesOf(row) {
			if !seen[pair.Dropped.Key] {
				seen[pair.Dropped.Key], pairs = true, append(pairs, pair)
			}
		}
	})
	return pairs, err
}
