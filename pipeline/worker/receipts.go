package worker

import (
	"context"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// Receipts is the part of a database that records what it has stored, so that a loss
// in either store shows.
type Receipts interface {
	// SaveReceipts follows the writes that the receipts vouch for. It includes NoteParts.
	SaveReceipts(ctx context.Context, receipts []schemas.Receipt) error
	ForgetReceipts(ctx context.Context, subject string, before uint64) error
	// Digests returns the receipts' digests by sequence, from a sequence on.
	Digests(ctx context.Context, stream string, from uint64) (map[uint64][]uint64, error)

	// NoteParts remembers the files that the database has, and Watermarks fails if one is gone.
	NoteParts(ctx context.Context) error
	Watermarks(ctx context.Context) (schemas.Watermarks, error)
	SaveWatermarks(ctx context.Context, watermarks schemas.Watermarks) error
	// CheckParts verifies every file, and returns what it had no right to verify.
	CheckParts(ctx context.Context) (unchecked []string, err error)
	// Uptime is how long the server that started last has run.
	Uptime(ctx context.Context) (time.Duration, error)

	// IsDamage reports whether an error of the database calls for a Reset.
	IsDamage(err error) bool
	// Reset makes the database new.
	Reset(ctx context.Context) error
}

// takeJobs stores messages of the jobs queue. They are acknowledged after it returns.
func (s *session) takeJobs(ctx context.Context, messages []*stream.Message) error {
	if err := s.store(ctx, messages, nil); err != nil {
		return err
	}
	receipts := make([]schemas.Receipt, len(messages))
	for i, message := range messages {
		record := message.Record()
		receipts[i] = schemas.Receipt{Record: record, Stream: stream.JobsStream, Digest: record.Digest()}
		receipts[i].Data = nil
	}
	return s.Sink.SaveReceipts(ctx, receipts)
}

// takeRates follows the rates, for the holder of the one message that their queue lets out. It returns the
// sequence that it has reached.
func (s *session) takeRates(ctx context.Context) (uint64, error) {
	watermarks, err := s.Sink.Watermarks(ctx)
	if err != nil {
		return 0, err
	}
	last, err := s.Streams.LastSequence(ctx, stream.RatesStream)
	if err != nil {
		return 0, err
	}
	// The copies go first, so that the database has every event that its figures rest on.
	unread := stream.Range{Stream: stream.RatesStream, After: watermarks.Values[schemas.RatesRead], Through: last}
	if err := s.copyRates(ctx, unread); err != nil {
		return 0, err
	}
	if err := s.followRates(ctx); err != nil {
		return 0, err
	}
	if err := s.Sink.NoteParts(ctx); err != nil {
		return 0, err
	}
	return last, s.raise(ctx, schemas.RatesRead, last)
}

// copiedBytes is the size at which copies of the rates are written, rather than gathered further.
const copiedBytes = 16 << 20

func (s *session) copyRates(ctx context.Context, unread stream.Range) error {
	var receipts []schemas.Receipt
	var size int
	cutOffs := map[string]uint64{}
	for record, err := range s.Streams.Records(ctx, unread) {
		if err != nil {
			return err
		}
		if _, isCutOff := stream.CutOff(record); isCutOff {
			cutOffs[record.Subject] = record.Sequence
		}
		if size > copiedBytes {
			if err := s.Sink.SaveReceipts(ctx, receipts); err != nil {
				return err
			}
			receipts, size = nil, 0
		}
		receipt := schemas.Receipt{Record: record, Stream: stream.RatesStream, Digest: record.Digest()}
		receipts, size = append(receipts, receipt), size+len(record.Data)
	}
	if err := s.Sink.SaveReceipts(ctx, receipts); err != nil {
		return err
	}
	for subject, sequence := range cutOffs {
		if err := s.Sink.ForgetReceipts(ctx, subject, sequence); err != nil {
			return err
		}
	}
	return s.Streams.NoteReached(ctx, stream.RatesStream, unread.Through)
}

func (w *Worker) raise(ctx context.Context, watermark schemas.Watermark, value uint64) error {
	return w.Sink.SaveWatermarks(ctx, schemas.Watermarks{Values: map[schemas.Watermark]uint64{watermark: value}})
}
