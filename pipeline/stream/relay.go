package stream

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

// NATS can confine a login to one subject of a stream only by letting it create
// consumers, and a consumer can be made to deliver to any subject of the account. So a
// scraper reads its cluster's rates through the workers instead. It sends a sequence to
// relayPrefix and its cluster's name, and gets the next record of that cluster, if any.
const (
	relayPrefix = "sluice.read."
	// relayErrorHeader is set on the reply of a worker that could not read the stream.
	relayErrorHeader = "Sluice-Error"
)

// ErrNoRelay means that a confined login cannot read its rates at present.
var ErrNoRelay = errors.New("no worker runs, or this login's account does not import " + relayPrefix + "CLUSTER")

// Confined reports whether the login may not read the streams, as a scraper's may not.
// A server tells of a refusal before it answers a later ping.
func (s *Streams) Confined() bool {
	s.access.Lock()
	defer s.access.Unlock()
	if !s.access.known {
		before := s.conn.LastError()
		s.access.known = s.conn.Publish("$JS.API.STREAM.MSG.GET."+RatesStream, nil) == nil && s.conn.Flush() == nil
		s.access.confined = s.denialSince(before) != nil
	}
	return s.access.confined
}

// denialSince returns the refusal of a permission that followed the connection's earlier error, if any.
func (s *Streams) denialSince(earlier error) error {
	if latest := s.conn.LastError(); errors.Is(latest, nats.ErrPermissionViolation) && !errors.Is(latest, earlier) {
		return latest
	}
	return nil
}

// RelayRates answers confined scrapers until ctx ends.
func (s *Streams) RelayRates(ctx context.Context) error {
	subscription, err := s.conn.QueueSubscribe(relayPrefix+"*", "workers", func(request *nats.Msg) {
		var record bytes.Buffer
		reply := nats.NewMsg(request.Reply)
		if err := s.relay(ctx, request, &record); err != nil {
			reply.Header.Set(relayErrorHeader, err.Error())
		}
		reply.Data = record.Bytes()
		_ = request.RespondMsg(reply) // the scraper's request times out
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	_ = subscription.Unsubscribe() // it fails only if the connection is closed
	return nil
}

func (s *Streams) relay(ctx context.Context, request *nats.Msg, reply *bytes.Buffer) error {
	// The subject may hold a wildcard, which would match other clusters.
	cluster := strings.TrimPrefix(request.Subject, relayPrefix)
	after, err := strconv.ParseUint(string(request.Data), 10, 63)
	if err := errors.Join(err, schemas.CheckClusterName(cluster)); err != nil {
		return errors.New("the request is malformed")
	}
	stream, err := s.js.Stream(ctx, RatesStream)
	if err != nil {
		return err
	}
	raw, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(ratesPrefix+cluster))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return WriteRecord(reply, recordOfStored(raw))
}

// relayedRates is one cluster's rates, as the workers relay them.
type relayedRates struct {
	streams *Streams
	cluster string
}

func (r relayedRates) next(ctx context.Context, after, through uint64) (record schemas.Record, found bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := r.streams.conn.RequestWithContext(ctx, relayPrefix+r.cluster, strconv.AppendUint(nil, after, 10))
	if err != nil {
		return record, false, errors.Join(ErrNoRelay, err)
	}
	if failure := reply.Header.Get(relayErrorHeader); failure != "" {
		return record, false, errors.New(failure)
	}
	if len(reply.Data) == 0 {
		return record, false, nil
	}
	record, err = ReadRecord(bufio.NewReader(bytes.NewReader(reply.Data)))
	return record, err == nil && record.Sequence <= through, err
}

func (r relayedRates) part(ctx context.Context, sequence uint64) (schemas.Record, error) {
	record, found, err := r.next(ctx, sequence-1, sequence)
	if err == nil && !found {
		err = errForgotten
	}
	return record, err
}

func (relayedRates) close(context.Context) {}
