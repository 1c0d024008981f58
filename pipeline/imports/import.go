// Package imports publishes the records of files as one numbered change. On their way it sets them against the ledger,
// to say what they change and to refuse the slips that would count a run twice.
package imports

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Ledger is the stored runs.
type Ledger interface {
	EachMonth(ctx context.Context, visit func(cluster string, first, last int64)) error
	EachStoredKey(ctx context.Context, filter schemas.RunFilter, visit func(schemas.StoredKey)) error
	EachStored(ctx context.Context, filter schemas.RunFilter, visit func(schemas.Report) error) error
}

// Config describes one import.
type Config struct {
	Streams *stream.Streams
	// Ledger is nil where only the streams are within reach. Nothing is compared then, and Book may be nil too.
	Ledger Ledger
	Book   *rates.Book

	// Source names the files, for the history.
	Source string
	// Cluster is the one that records are booked to; empty if each goes to the cluster that it names.
	Cluster string
	// KnownAs is what the site file says that the cluster's scheduler calls it.
	KnownAs string
	// ZoneOf returns the zone of a cluster's local times; nil if it has none.
	ZoneOf func(cluster string) (*time.Location, error)

	Replace, DryRun bool
}

// ErrRefused marks a slip. Nothing of a refused import stays in the ledger.
var ErrRefused = errors.New("refused")

// ErrNoCluster is the error for a record that names no cluster, in an import that names none either.
var ErrNoCluster = errors.New("the records name no cluster: say with --cluster which cluster the files are from")

// Import receives the records of one command. It is not safe for concurrent use, and Finish must end it.
type Import struct {
	Config
	// Clusters are in the order in which records came for them.
	Clusters []*Cluster
	// Restated is what the records alter. Only a dry run counts the new runs too.
	Restated convert.Restatement
	// Notices are what the user should know, though it is no fault.
	Notices []string
	// Snapshots counts those that came with the records.
	Snapshots int

	ctx       context.Context
	change    *settings.Draft
	converter *convert.Converter
	// stored gives, by cluster, the stretches of submit time in which the ledger had runs when the import began.
	stored map[string][]stretch
	known  []string
	// last is the cluster of the latest record, which takes the rejects that name none. Until there is one, they wait.
	last    *Cluster
	waiting []*schemas.Reject
	// named are the names that records gave the cluster.
	named []string
}

// stretch is from one submit time to another, both included.
type stretch struct{ first, last int64 }

// Begin starts an import, whose work ends with ctx. It publishes nothing yet.
func Begin(ctx context.Context, config Config) (*Import, error) {
	i := &Import{
		Config: config, Restated: convert.Restatement{}, ctx: ctx, stored: map[string][]stretch{},
		change: settings.NewDraft(schemas.KindImport, config.Source),
	}
	var err error
	if i.Ledger == nil {
		i.known, err = i.Streams.Clusters(ctx)
	} else {
		err = i.Ledger.EachMonth(ctx, func(cluster string, first, last int64) {
			i.stored[cluster] = append(i.stored[cluster], stretch{first, last})
		})
		i.known = slices.Concat(slices.Sorted(maps.Keys(i.stored)), i.Book.ConfiguredClusters())
	}
	if i.Book != nil {
		i.converter = convert.New(i.Book)
	}
	if err == nil && config.Cluster != "" {
		if err = schemas.CheckClusterCase(config.Cluster, i.known); err == nil {
			i.last, err = i.cluster(config.Cluster)
		}
	}
	return i, err
}

// Number returns that of the change; 0 if nothing was published.
func (i *Import) Number() uint64 { return i.change.Number }

// Job takes a record that names no cluster, or that was found to be of the one in Config.
func (i *Import) Job(job *schemas.Job) error {
	if i.Cluster == "" {
		return ErrNoCluster
	}
	return i.last.Job(job)
}

// Reject takes a record that could not be read.
func (i *Import) Reject(reject *schemas.Reject) error {
	if i.last != nil {
		return i.last.Reject(reject)
	}
	if len(i.waiting) == mostWaitingRejects {
		return fmt.Errorf("none of the first %d records could be read, so their cluster is not known; the first: %s",
			mostWaitingRejects, i.waiting[0].Reason)
	}
	i.waiting = append(i.waiting, proto.CloneOf(reject))
	return nil
}

// Into returns the receiver for the records that name a cluster. The ledger's own spelling of the name is taken.
func (i *Import) Into(name string) (schemas.Receiver, error) {
	if i.last != nil && i.last.Name == name {
		return i.last, nil
	}
	cluster, err := i.cluster(i.ledgerName(name))
	if err != nil {
		return nil, err
	}
	i.last, cluster.vouched = cluster, true
	for _, reject := range i.waiting {
		err = cmp.Or(err, cluster.Reject(reject))
	}
	i.waiting = nil
	return cluster, err
}

// Of is Into for a source that cannot take an error. Any comes back from the receiver's first call.
func (i *Import) Of(name string) schemas.Receiver {
	receiver, err := i.Into(name)
	if err != nil {
		return failing{err}
	}
	return receiver
}

type failing struct{ err error }

func (f failing) Job(*schemas.Job) error       { return f.err }
func (f failing) Reject(*schemas.Reject) error { return f.err }

// Zone returns the zone of a cluster that records name.
func (i *Import) Zone(name string) (*time.Location, error) { return i.ZoneOf(i.ledgerName(name)) }

// ledgerName returns the ledger's name for the one in a record. It is a copy, since a source may reuse its strings.
func (i *Import) ledgerName(name string) string {
	return strings.Clone(schemas.KnownSpelling(site.NameFor(name), i.known))
}

// Named is told what the records that are booked to the cluster in Config call it.
func (i *Import) Named(name string) error {
	own, other := i.Cluster, i.ledgerName(name)
	if slices.Contains(i.named, name) {
		return nil
	}
	i.named = append(i.named, strings.Clone(name))
	isOwn := strings.EqualFold(other, own)
	i.last.vouched = i.last.vouched || isOwn
	if !isOwn && slices.Contains(i.known, other) && !strings.EqualFold(name, i.KnownAs) {
		return fmt.Errorf("%w: the records are of cluster %s, which the ledger has, and would count under %s as well; "+
			"leave out --cluster", ErrRefused, other, own)
	}
	if name != own {
		i.Notices = append(i.Notices,
			fmt.Sprintf("The records name cluster %q, which is taken as an alias of %s.", name, own))
	}
	return nil
}

func (i *Import) cluster(name string) (*Cluster, error) {
	for _, cluster := range i.Clusters {
		if cluster.Name == name {
			return cluster, nil
		}
	}
	if err := schemas.CheckClusterName(name); err != nil {
		return nil, fmt.Errorf("%w; give it another with --cluster", err)
	}
	zone, err := i.ZoneOf(name)
	if err != nil {
		return nil, err
	}
	cluster := newCluster(i, name, cmp.Or(zone, time.UTC))
	i.Clusters, i.known = append(i.Clusters, cluster), append(i.known, name)
	return cluster, nil
}

// AddSnapshot publishes rates that came with the records, unless the cluster has them. It needs a Book.
func (i *Import) AddSnapshot(cluster string, snapshot *schemas.Snapshot) error {
	cluster = i.ledgerName(cluster)
	book := i.converter.Book
	isSame := func(other *schemas.Snapshot) bool { return proto.Equal(other, snapshot) }
	if slices.ContainsFunc(book.Cluster(cluster).Snapshots, isSame) {
		return nil // publishing it again would re-price all that came after it
	}
	event := settings.Event{Cluster: cluster, Rates: &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}}}
	book, err := settings.Change{Kind: schemas.KindImport, Events: []settings.Event{event}}.Preview(book)
	if err != nil {
		return fmt.Errorf("%s: %w", snapshot.Source, err)
	}
	i.converter = convert.New(book)
	if i.Snapshots++; i.DryRun {
		return nil
	}
	return i.change.Publish(i.ctx, i.Streams, event)
}

// Finish publishes what is still held, and returns once the stream has it all. readErr is what stopped the reader, if
// anything: what was read before a failure is kept, but a refusal takes back whatever was published before it.
func (i *Import) Finish(readErr error) (err error) {
	if errors.Is(readErr, ErrRefused) {
		err = readErr
	}
	if len(i.waiting) > 0 && readErr == nil {
		return fmt.Errorf("%s: %s", i.waiting[0].Source, i.waiting[0].Reason)
	}
	for _, cluster := range i.Clusters {
		if err == nil {
			err = cluster.finish()
		}
	}
	if !errors.Is(err, ErrRefused) {
		return err
	}
	if undoErr := i.change.Undo(i.ctx, i.Streams); undoErr != nil {
		return fmt.Errorf("%w\nPart of it was published; take that back with `sluice undo %d`: %w",
			err, i.Number(), undoErr)
	}
	if i.Number() != 0 {
		return fmt.Errorf("%w\nThe records before these were published as change %d, which is now undone",
			err, i.Number())
	}
	return err
}
