package clickhouse

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-hpc/sluice/schemas"
)

// SaveReceipts records that messages are stored, and the parts that now hold their rows.
func (l *Ledger) SaveReceipts(ctx context.Context, receipts []schemas.Receipt) error {
	var group errgroup.Group
	for _, server := range l.recordKeepers() {
		group.Go(func() error { return l.insertReceipts(ctx, server, receipts) })
	}
	group.Go(func() error { return l.NoteParts(ctx) })
	return group.Wait()
}

func (l *Ledger) insertReceipts(ctx context.Context, server *pool, receipts []schemas.Receipt) error {
	in := newInsert(ctx, server, l.recordTable("receipts"))
	for _, receipt := range receipts {
		header, err := json.Marshal(receipt.Header)
		if err != nil {
			return in.finish(err)
		}
		in.text.put("stream", receipt.Stream)
		in.u64.put("sequence", receipt.Sequence)
		in.u64.put("digest", receipt.Digest)
		in.text.put("received", receipt.Received.UTC().Format("2006-01-02 15:04:05.000000000"))
		in.text.put("subject", receipt.Subject)
		in.text.put("header", string(header))
		in.text.put("data", string(receipt.Data))
		in.endRow()
	}
	return in.finish(nil)
}

// Digests returns, by sequence, the digests of a stream's messages from a sequence on. It leaves out a message that
// some shard has no receipt for. A sequence has several if the stream has given it out more than once.
func (l *Ledger) Digests(ctx context.Context, stream string, from uint64) (map[uint64][]uint64, error) {
	statement := "SELECT DISTINCT sequence, digest FROM " + l.recordTable("receipts") +
		" WHERE stream = ? AND sequence >= ?"
	servers := l.recordKeepers()
	copies, digests := map[[2]uint64]int{}, map[uint64][]uint64{}
	for _, server := range servers {
		var rows []struct {
			Sequence uint64 `ch:"sequence"`
			Digest   uint64 `ch:"digest"`
		}
		if err := server.Select(ctx, &rows, statement, stream, from); err != nil {
			return nil, fmt.Errorf("reading the receipts: %w", err)
		}
		for _, row := range rows {
			key := [2]uint64{row.Sequence, row.Digest}
			if copies[key]++; copies[key] == len(servers) {
				digests[row.Sequence] = append(digests[row.Sequence], row.Digest)
			}
		}
	}
	return digests, nil
}

// Receipts returns a stream's receipts, by sequence and then by time.
func (l *Ledger) Receipts(ctx context.Context, stream string) ([]schemas.Receipt, error) {
	var rows []struct {
		Sequence uint64    `ch:"sequence"`
		Digest   uint64    `ch:"digest"`
		Received time.Time `ch:"received"`
		Subject  string    `ch:"subject"`
		Header   string    `ch:"header"`
		Data     string    `ch:"data"`
	}
	statement := "SELECT sequence, digest, received, subject, header, data FROM " + l.recordTable("receipts") +
		" FINAL WHERE stream = ? ORDER BY sequence, received"
	if err := l.recordKeepers()[0].Select(ctx, &rows, statement, stream); err != nil {
		return nil, fmt.Errorf("reading the receipts: %w", err)
	}
	receipts := make([]schemas.Receipt, len(rows))
	for i, row := range rows {
		receipts[i] = schemas.Receipt{Stream: stream, Digest: row.Digest, Record: schemas.Record{
			Sequence: row.Sequence, Received: row.Received, Subject: row.Subject, Data: []byte(row.Data),
		}}
		if err := json.Unmarshal([]byte(row.Header), &receipts[i].Header); err != nil {
			return nil, fmt.Errorf("the receipt of message %d: %w", row.Sequence, err)
		}
	}
	return receipts, nil
}

// ForgetReceipts deletes the receipts of a subject's messages before a sequence, and
// with them the copies of a forgotten cluster's rates.
func (l *Ledger) ForgetReceipts(ctx context.Context, subject string, before uint64) error {
	statement := "ALTER TABLE " + l.topology.Local("receipts") +
		" DELETE WHERE subject = ? AND sequence < ? SETTINGS mutations_sync = 2"
	for _, server := range l.servers {
		if err := server.Exec(ctx, statement, subject, before); err != nil {
			return fmt.Errorf("deleting the receipts of %s: %w", subject, err)
		}
	}
	return nil
}
