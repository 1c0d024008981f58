package main

import (
	"bufio"
	"context"
	"encoding/json"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupOperate, tailCommand) }

func tailCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "tail",
		Short:   "Print the streams' events as JSON lines",
		Long:    "Tail prints each event as it is published, until it is interrupted.",
		Example: "  sluice tail --cluster beluga\n  sluice tail --from-start --follow=false | head",
		Args:    cobra.NoArgs,
	}
	cluster := optionalCluster(command)
	fromStart := command.Flags().Bool("from-start", false, "begin with the events that are already stored")
	follow := command.Flags().Bool("follow", true, "wait for new events")
	command.RunE = func(command *cobra.Command, _ []string) error {
		streams, err := a.streams(command.Context())
		if err != nil {
			return err
		}
		printer := &eventPrinter{out: bufio.NewWriter(a.stdout)}
		group, ctx := errgroup.WithContext(command.Context())
		for _, name := range []string{stream.RatesStream, stream.JobsStream} {
			last, err := streams.LastSequence(ctx, name)
			if err != nil {
				return err
			}
			messages := stream.Range{Stream: name, Cluster: cluster.name, After: last, Through: last}
			if *fromStart || !*follow {
				messages.After = 0
			}
			if *follow {
				messages.Through = stream.Forever
			}
			group.Go(func() error { return printer.printAll(ctx, streams, messages) })
		}
		if err := group.Wait(); command.Context().Err() == nil {
			return err
		}
		return nil // an interrupt is how following ends
	}
	return command
}

type eventPrinter struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// eventLine is one line of output. Event is in protobuf's JSON form.
type eventLine struct {
	Kind     string          `json:"kind"`
	Cluster  string          `json:"cluster,omitempty"`
	Sequence uint64          `json:"sequence"`
	Received string          `json:"received"`
	Event    json.RawMessage `json:"event,omitempty"`
	Error    string          `json:"error,omitempty"`
}

func (p *eventPrinter) printAll(ctx context.Context, streams *stream.Streams, messages stream.Range) error {
	for message, err := range streams.Scan(ctx, messages) {
		if err == nil {
			err = p.print(messages.Stream, message)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (p *eventPrinter) print(streamName string, message *stream.Message) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	encoder := json.NewEncoder(p.out)
	emit := func(kind string, event proto.Message, err error) {
		line := eventLine{
			Kind: kind, Cluster: message.Cluster, Sequence: message.Sequence,
			Received: table.UnixInstant(message.Received),
		}
		if err == nil {
			line.Event, err = protojson.MarshalOptions{UseProtoNames: true}.Marshal(event)
		}
		if err != nil {
			line.Error = err.Error()
		}
		_ = encoder.Encode(line) // a failure to write stays in p.out
	}
	switch {
	case streamName == stream.JobsStream:
		batch, err := message.ReadBatch(func(job *schemas.Job, _ uint64) { emit("job", job, nil) })
		if err != nil {
			emit("batch", nil, err)
		}
		for _, reject := range batch.GetRejects() {
			emit("reject", reject, nil)
		}
		for _, measurement := range batch.GetMeasurements() {
			emit("measurement", measurement, nil)
		}
		for _, priority := range batch.GetPriorities() {
			emit("priority", priority, nil)
		}
		for _, outage := range batch.GetOutages() {
			emit("outage", outage, nil)
		}
		if batch.GetScrape() != nil {
			emit("scrape", batch.Scrape, nil)
		}
	case message.Cluster == "":
		event, err := message.ReadSite()
		emit("site", event, err)
	default:
		event, err := message.ReadRates()
		emit("rates", event, err)
	}
	return p.out.Flush()
}
