package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Ledger is the database, as the last copy of what its streams have lost.
type Ledger interface {
	Migrate(ctx context.Context) error
	Identity(ctx context.Context) (schemas.Identity, error)
	Watermarks(ctx context.Context) (schemas.Watermarks, error)
	CheckParts(ctx context.Context) (unchecked []string, err error)
	IsDamage(err error) bool
	Receipts(ctx context.Context, stream string) ([]schemas.Receipt, error)
	// EachBatch visits all that the database has from the jobs stream, as batches of one item.
	// It gives each the sequence of a lost message that had a part in it, or else of its own.
	// The sequence is 0 where the database does not know it.
	EachBatch(ctx context.Context, lost [][2]uint64, visit schemas.BatchVisitor) error
}

// Salvage is what is left of a site whose streams have lost messages. Each message keeps its
// sequence, so changes keep their numbers, and corrections still follow what they corrected.
type Salvage struct {
	Jobs, Rates *Remains
	// Doubt is why the database may lack some of what its receipts vouch for, if it may.
	Doubt error
	// Runs counts those that only the database still had.
	Runs uint64

	streams     *stream.Streams
	checkpoints map[string][]byte
}

// Remains is what is left of one stream.
type Remains struct {
	Stream string
	// Rebuilt are the messages that the stream has lost and the database gives back.
	Rebuilt stream.Sequences
	// Gone are those that neither can vouch for.
	Gone stream.Sequences
	// Displaced are messages that an older copy of the stream took under sequences which the
	// database has for others, or as part of a change that is displaced. They move to the end.
	Displaced stream.Sequences

	kept stream.Sequences
	// found is where the stream ended when it was read, and last the greatest sequence in either store.
	found, last uint64
	// records holds the rebuilt messages that have any content, by sequence.
	records map[uint64]*schemas.Record
	// added follow all others.
	added []schemas.Record
}

// PlanSalvage reads both stores, and changes neither.
func PlanSalvage(ctx context.Context, streams *stream.Streams, ledger Ledger) (*Salvage, error) {
	if err := checkSameSite(ctx, streams, ledger); err != nil {
		return nil, err
	}
	s := &Salvage{streams: streams}
	watermarks, err := ledger.Watermarks(ctx)
	if err == nil {
		_, err = ledger.CheckParts(ctx)
	}
	if s.Doubt = err; err != nil && !ledger.IsDamage(err) {
		return nil, err
	}
	if s.checkpoints, err = streams.Checkpoints(ctx); err != nil {
		return nil, fmt.Errorf("copying the checkpoints: %w", err)
	}
	s.Rates, err = findRemains(ctx, streams, ledger, stream.RatesStream, watermarks.Values[schemas.RatesRead], nil)
	if err != nil {
		return nil, err
	}
	s.Jobs, err = findRemains(ctx, streams, ledger, stream.JobsStream, watermarks.Values[schemas.JobsRead],
		s.Rates.Displaced)
	if err != nil {
		return nil, err
	}
	if len(watermarks.Values) == 0 && s.Doubt == nil {
		s.Doubt = errNoReceipts
	}
	// Rows of format 1 name no message, so they are all published again until the upgrade is done.
	_, opened := watermarks.Values[schemas.JobsDue]
	if !opened || watermarks.Filling() || len(s.Jobs.Rebuilt)+len(s.Jobs.Gone) > 0 {
		err = s.rebuildJobs(ctx, ledger)
	}
	return s, err
}

var errNoReceipts = errors.New("the database has no receipts, as one of format 1 has none")

// checkSameSite refuses to mix another site's streams with the database. Streams that were
// lost whole are made anew, and are then empty.
func checkSameSite(ctx context.Context, streams *stream.Streams, ledger Ledger) error {
	ids, err := streams.Ensure(ctx)
	if err == nil {
		err = ledger.Migrate(ctx)
	}
	if err != nil {
		return err
	}
	identity, err := ledger.Identity(ctx)
	if err != nil {
		return err
	}
	jobs, rates, _ := strings.Cut(ids, "/")
	if bound := strings.Split(identity.Streams, "/"); slices.Contains(bound, jobs) || slices.Contains(bound, rates) ||
		identity.Streams == "" {
		return nil
	}
	last, err := streams.LastSequence(ctx, stream.JobsStream)
	if err == nil && last > 0 {
		return fmt.Errorf("%w: the database was filled from other streams than these, which are not empty; "+
			"name its own NATS, or an empty one", schemas.ErrIncompatible)
	}
	return err
}

// findRemains compares a stream with the receipts of a database that had read it up to a sequence.
// displacedChanges are the numbers of the changes that will get new ones.
func findRemains(
	ctx context.Context, streams *stream.Streams, ledger Ledger, name string, read uint64,
	displacedChanges stream.Sequences,
) (*Remains, error) {
	receipts, err := ledger.Receipts(ctx, name)
	if err != nil {
		return nil, err
	}
	inventory, err := streams.Inventory(ctx, name)
	if err != nil {
		return nil, err
	}
	r := &Remains{Stream: name, found: inventory.Last, records: map[uint64]*schemas.Record{}}
	r.last = max(inventory.Last, inventory.Missing.Last(), read)
	// Of two receipts with one sequence, the earlier is of the history that the stream has lost.
	stored := map[uint64]*schemas.Receipt{}
	for i, receipt := range slices.Backward(receipts) {
		stored[receipt.Sequence], r.last = &receipts[i], max(r.last, receipt.Sequence)
	}
	var kept, displaced []stream.Span
	err = eachSurvivor(ctx, streams, inventory, func(record schemas.Record) {
		span := stream.Span{record.Sequence, record.Sequence}
		receipt := stored[record.Sequence]
		tookOthersPlace := receipt != nil && receipt.Digest != record.Digest()
		followsItsChange := receipt == nil && displacedChanges.Contains(stream.ChangeOf(record))
		// All that comes after a displaced message moves too, which keeps the order of reports.
		if tookOthersPlace || followsItsChange || len(displaced) > 0 {
			displaced = append(displaced, span)
		} else {
			kept = append(kept, span)
		}
	})
	if err != nil {
		return nil, err
	}
	r.kept, r.Displaced = r.kept.Union(kept...), r.Displaced.Union(displaced...)
	var rebuilt []stream.Span
	for sequence, receipt := range stored {
		if !r.kept.Contains(sequence) && !inventory.Gaps.Contains(sequence) {
			rebuilt, r.records[sequence] = append(rebuilt, stream.Span{sequence, sequence}), &receipt.Record
		}
	}
	r.Rebuilt = r.Rebuilt.Union(rebuilt...)
	// What the database has read past without a receipt was a gap.
	accounted := r.kept.Union(slices.Concat(r.Displaced, r.Rebuilt, inventory.Gaps)...)
	r.Gone = r.Gone.Union(stream.Span{read + 1, r.last}).Without(accounted)
	return r, nil
}

// Incomplete returns why the salvage may lack something, or nil if it is whole.
func (s *Salvage) Incomplete() error {
	var reasons []error
	for _, r := range []*Remains{s.Jobs, s.Rates} {
		if len(r.Gone) > 0 {
			reasons = append(reasons,
				fmt.Errorf("the database has no receipt for the lost %s of stream %s", r.Gone, r.Stream))
		}
	}
	if s.Doubt != nil && (s.Runs > 0 || len(s.Jobs.Rebuilt) > 0) {
		reasons = append(reasons, s.Doubt)
	}
	return errors.Join(reasons...)
}

// Write writes the salvage as a backup. It may be called only once.
func (s *Salvage) Write(ctx context.Context, w io.Writer) (Manifest, error) {
	contents := stream.Contents{
		Last:        map[string]uint64{stream.JobsStream: s.Jobs.last, stream.RatesStream: s.Rates.last},
		Checkpoints: s.checkpoints,
	}
	if s.Incomplete() != nil {
		// The scrapers' checkpoints may vouch for what is gone, which they must fetch again.
		contents.Checkpoints = maps.Clone(s.checkpoints)
		maps.DeleteFunc(contents.Checkpoints, func(key string, _ []byte) bool { return !stream.IsSentNotices(key) })
	}
	if err := s.moveDisplaced(ctx); err != nil {
		return Manifest{}, err
	}
	contents.Records = func(name string) iter.Seq2[schemas.Record, error] {
		if name == stream.JobsStream {
			return s.Jobs.all(ctx, s.streams)
		}
		return s.Rates.all(ctx, s.streams)
	}
	return write(w, contents)
}

// all yields the kept and the rebuilt messages in order, and then the added ones.
func (r *Remains) all(ctx context.Context, streams *stream.Streams) iter.Seq2[schemas.Record, error] {
	return func(yield func(schemas.Record, error) bool) {
		rebuilt := slices.Sorted(maps.Keys(r.records))
		yieldRebuiltBefore := func(sequence uint64) bool {
			for ; len(rebuilt) > 0 && rebuilt[0] < sequence; rebuilt = rebuilt[1:] {
				if !yield(*r.records[rebuilt[0]], nil) {
					return false
				}
			}
			return true
		}
		for record, err := range recordsIn(ctx, streams, r.Stream, r.kept) {
			if !yieldRebuiltBefore(record.Sequence) || !yield(record, err) || err != nil {
				return
			}
		}
		if !yieldRebuiltBefore(stream.Forever) {
			return
		}
		for i, record := range r.added {
			if record.Sequence = r.last + uint64(i) + 1; !yield(record, nil) {
				return
			}
		}
	}
}

// CheckCurrent fails if the streams have taken a message since the salvage was planned.
func (s *Salvage) CheckCurrent(ctx context.Context) error {
	for _, r := range []*Remains{s.Jobs, s.Rates} {
		last, err := s.streams.LastSequence(ctx, r.Stream)
		if err != nil {
			return err
		}
		if last > r.found {
			return fmt.Errorf("stream %s took new messages meanwhile, so it was left as it is; "+
				"stop the scrapers and imports, and salvage again", r.Stream)
		}
	}
	return nil
}
