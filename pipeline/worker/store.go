package worker

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// inserters is how many inserts a worker has in flight: one is converted while
// the server sorts and syncs the other.
const inserters = 2

// store converts messages and writes their rows. With wanted set, it writes only
// the runs that wanted accepts, and nothing else.
func (s *session) store(ctx context.Context, messages []*stream.Message, wanted func(cluster string, run *schemas.Run) bool) error {
	// The rates are read after the messages were fetched. A change that they miss
	// is therefore published after the messages, and its replay covers them.
	book, err := s.follower.Current(ctx)
	if err != nil {
		return err
	}
	converter := convert.New(book)
	var runs, rejects uint64
	err = s.Sink.Write(ctx, wanted != nil, func(rows schemas.RowWriter) error {
		var run schemas.Run
		for _, message := range messages {
			if message.Sequence <= book.Cluster(message.Cluster).ForgottenThrough {
				continue
			}
			stamp := schemas.Stamp{Cluster: message.Cluster, Revision: book.Revision, Received: message.Received, Sequence: message.Sequence}
			since, until := int64(schemas.LatestTime), int64(0)
			rest := s.read(message, func(job *schemas.Job, hash uint64) {
				if run = converter.Convert(message.Cluster, job, hash); wanted == nil || wanted(message.Cluster, &run) {
					rows.Run(stamp, &run)
					runs++
				}
				if job.ScrapedMs == 0 {
					since, until = min(since, job.Submit), max(until, run.Until)
				}
			})
			if wanted == nil {
				rows.Rest(stamp, rest)
				if until > 0 {
					rows.FileSpan(stamp, since, until)
				}
				rejects += uint64(len(rest.Rejects))
			}
		}
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	s.Counts.Messages.Add(uint64(len(messages)))
	s.Counts.Runs.Add(runs)
	s.Counts.Rejects.Add(rejects)
	return s.honourCutOffs(ctx, book.Revision)
}

// read visits a message's valid jobs and returns the rest. What is faulty comes
// back as rejects, so that it is neither lost nor in the way.
func (s *session) read(message *stream.Message, visit func(*schemas.Job, uint64)) *schemas.Batch {
	var faults []*schemas.Reject
	fault := func(cause error, record []byte) {
		faults = append(faults, &schemas.Reject{Source: "stream " + stream.JobsStream, Line: message.Sequence, Reason: cause.Error(), Record: record})
	}
	rest, err := message.ReadBatch(func(job *schemas.Job, hash uint64) {
		if err := job.Validate(); err != nil {
			fault(err, fmt.Append(nil, job))
			return
		}
		visit(job, hash)
	})
	if err == nil {
		err = rest.Validate()
	}
	if err != nil {
		s.Counts.SetAside.Add(1)
		s.Log.Warn("a message was set aside in rejects", "cluster", message.Cluster, "sequence", message.Sequence, "error", err)
		fault(err, nil) // the stream keeps the message itself
		rest = &schemas.Batch{}
	}
	rest.Rejects = append(rest.Rejects, faults...)
	return rest
}

// honourCutOffs deletes what an insert brought back of a cluster that was
// forgotten while it was in flight.
func (s *session) honourCutOffs(ctx context.Context, since uint64) error {
	book, err := s.follower.Current(ctx)
	if err != nil || book.Revision == since {
		return err
	}
	return s.forget(ctx, book, since)
}

// forget deletes the rows of the clusters that were forgotten after a revision.
func (s *session) forget(ctx context.Context, book *rates.Book, since uint64) error {
	for _, name := range book.Clusters() {
		if at := book.Cluster(name).ForgottenAt; at > since {
			if err := s.Sink.Forget(ctx, name, at); err != nil {
				return err
			}
		}
	}
	return nil
}
