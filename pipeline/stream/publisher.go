package stream

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// batchBytes is a batch's size before compression: some 3,000 jobs, which
	// spreads the cost of an fsync and fits NATS's default payload of 1 MiB.
	batchBytes = 900 << 10
	// keptRecordBytes is how much of a rejected record is kept.
	keptRecordBytes = 64 << 10
	// jobsField is the number of Batch.jobs.
	jobsField = 1
)

var batchBuffers = sync.Pool{New: func() any { return new([]byte) }}

// Publisher packs one cluster's events into messages. Nothing is known to be
// stored until Flush returns. It is not safe for concurrent use. After an
// error it stores nothing more and keeps failing, so what is stored has no hole.
type Publisher struct {
	// Change is the number of the change that the events belong to, or 0. Replaces makes its reports win even over
	// those that state more facts, and a scraper's over those with a later stamp. Set both before the first event.
	Change   uint64
	Replaces bool

	streams *Streams
	cluster string
	limit   int

	ctx     context.Context
	sending errgroup.Group
	failed  atomic.Bool

	batch  *[]byte // encoded fields of a schemas.Batch
	latest int64
}

// Publisher returns a publisher for a cluster, whose sends end with ctx.
func (s *Streams) Publisher(ctx context.Context, cluster string) *Publisher {
	// An eighth of the payload is left for headers and incompressible data.
	limit := min(batchBytes, int(s.conn.MaxPayload())/8*7)
	if limit == 0 { // not known while reconnecting
		limit = batchBytes
	}
	p := &Publisher{streams: s, cluster: cluster, limit: limit, ctx: ctx, batch: new([]byte)}
	// Of two reports of a run the later in the stream wins, so messages go one at a time.
	p.sending.SetLimit(1)
	return p
}

// Job adds a job. One too large for any message becomes a reject.
func (p *Publisher) Job(job *schemas.Job) error {
	size := job.SizeVT()
	framed := protowire.SizeTag(jobsField) + protowire.SizeBytes(size)
	if framed > p.limit {
		return p.Reject(&schemas.Reject{
			Source: fmt.Sprintf("job %d", job.Key().ID),
			Reason: fmt.Sprintf("the record has %d bytes, and a message holds %d", size, p.limit),
		})
	}
	if err := p.makeRoom(framed); err != nil {
		return err
	}
	batch := protowire.AppendTag(slices.Grow(*p.batch, framed), jobsField, protowire.BytesType)
	batch = protowire.AppendVarint(batch, uint64(size))
	*p.batch = batch[:len(batch)+size]
	p.latest = max(p.latest, job.Submit, job.Start, job.End)
	_, err := job.MarshalToSizedBufferVT((*p.batch)[len(batch):])
	return err
}

// Reject adds a record that could not be read.
func (p *Publisher) Reject(reject *schemas.Reject) error {
	return p.add(&schemas.Batch{Rejects: []*schemas.Reject{{
		Source: strings.ToValidUTF8(reject.Source, "\uFFFD"), Line: reject.Line,
		Reason: strings.ToValidUTF8(reject.Reason, "\uFFFD"),
		KeyId:  reject.KeyId, KeyTask: reject.KeyTask, NeighborId: reject.NeighborId,
		Record: reject.Record[:min(len(reject.Record), keptRecordBytes, p.limit/2)],
	}}})
}

// Measurement adds what monitoring saw of a run.
func (p *Publisher) Measurement(measurement *schemas.Measurement) error {
	return p.add(&schemas.Batch{Measurements: []*schemas.Measurement{measurement}})
}

// Priority adds the terms of a pending job's priority.
func (p *Publisher) Priority(priority *schemas.Priority) error {
	return p.add(&schemas.Batch{Priorities: []*schemas.Priority{priority}})
}

// Scrape adds the mark that ends a scrape, and flushes.
func (p *Publisher) Scrape(scrape *schemas.Scrape) error {
	return p.finishWith(&schemas.Batch{Scrape: scrape})
}

// Outages adds some outages and then the mark that says that they are all those of [since, until), and flushes.
func (p *Publisher) Outages(outages []*schemas.Outage, since, until int64) error {
	for _, outage := range outages {
		if err := p.add(&schemas.Batch{Outages: []*schemas.Outage{outage}}); err != nil {
			return err
		}
	}
	mark := &schemas.Outage{Kind: schemas.OutageKind_OUTAGE_KIND_LISTED, Since: since, Until: until}
	return p.finishWith(&schemas.Batch{Outages: []*schemas.Outage{mark}})
}

// finishWith adds a mark and flushes. Messages are stored in order and none follows a failure, so the mark is never
// stored without the events that it vouches for.
func (p *Publisher) finishWith(mark *schemas.Batch) error {
	if err := p.add(mark); err != nil {
		return err
	}
	return p.Flush()
}

// Flush returns once the stream has acknowledged everything added so far.
func (p *Publisher) Flush() error {
	p.send(false)
	return p.sending.Wait()
}

// add relies on protobuf's rule that joined encodings are a merged message.
func (p *Publisher) add(part *schemas.Batch) error {
	encoded, err := part.MarshalVT()
	if err != nil {
		return err
	}
	if err := p.makeRoom(len(encoded)); err != nil {
		return err
	}
	*p.batch = append(*p.batch, encoded...)
	return nil
}

func (p *Publisher) makeRoom(size int) error {
	if len(*p.batch)+size <= p.limit {
		return nil
	}
	if p.failed.Load() {
		return p.sending.Wait()
	}
	p.send(true)
	return nil
}

// send compresses and publishes the batch while the caller fills the next.
func (p *Publisher) send(more bool) {
	batch := p.batch
	if len(*batch) == 0 {
		return
	}
	header := nats.Header{latestHeader: {strconv.FormatInt(p.latest, 10)}}
	if more {
		header.Set(moreHeader, "1")
	}
	if p.Change != 0 {
		header.Set(changeHeader, strconv.FormatUint(p.Change, 10))
	}
	if p.Replaces {
		header.Set(replacesHeader, "1")
	}
	p.batch, p.latest = batchBuffers.Get().(*[]byte), 0
	p.sending.Go(func() (err error) {
		if !p.failed.Load() { // otherwise Wait returns the earlier error
			_, err = p.streams.sendFor(p.ctx, jobsPrefix, p.cluster, header, *batch)
			p.failed.Store(err != nil)
		}
		*batch = (*batch)[:0]
		batchBuffers.Put(batch)
		return err
	})
}
