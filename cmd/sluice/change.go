package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

// ratesChange is one event for the rates stream: a cluster's, or the site's.
type ratesChange struct {
	cluster string
	event   *schemas.RatesEvent
	site    *schemas.SiteEvent
}

func changeTo(cluster string, event *schemas.RatesEvent) ratesChange {
	return ratesChange{cluster: cluster, event: event}
}

// dryRun is the flags of a command that can show a change without making it.
type dryRun struct {
	on     bool
	format *output
}

func dryRunFlags(command *cobra.Command) *dryRun {
	preview := &dryRun{format: outputFlag(command)}
	command.Flags().BoolVar(&preview.on, "dry-run", false, "change nothing; show the runs and RGU-hours that would be restated")
	return preview
}

// change publishes changes and returns once the runs are re-priced, or only shows
// what they would restate. It publishes none unless all are sound. preview may be nil.
func (a *app) change(ctx context.Context, preview *dryRun, changes ...ratesChange) error {
	before, err := a.book(ctx)
	if err != nil {
		return err
	}
	after, err := withChanges(before, changes)
	if err != nil {
		return err
	}
	if preview != nil && preview.on {
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		restated, err := audit.Restatement(ctx, reader, after, after.ReachSince(before.Revision))
		if err != nil {
			return err
		}
		fmt.Fprintln(a.stderr, "This is a dry run: nothing was changed.")
		return preview.format.write(a.stdout, restated)
	}
	return a.publish(ctx, func(streams *stream.Streams) error { return publishChanges(ctx, streams, changes) })
}

func withChanges(book *rates.Book, changes []ratesChange) (*rates.Book, error) {
	book = book.Clone()
	for _, c := range changes {
		if c.site != nil {
			if err := book.ApplySite(book.Revision+1, c.site); err != nil {
				return nil, err
			}
		} else if err := book.Apply(book.Revision+1, c.cluster, c.event); err != nil {
			return nil, fmt.Errorf("cluster %s: %w", c.cluster, err)
		}
	}
	return book, nil
}

func publishChanges(ctx context.Context, streams *stream.Streams, changes []ratesChange) (err error) {
	for _, c := range changes {
		if c.site != nil {
			_, err = streams.PublishSite(ctx, c.site)
		} else {
			_, err = streams.PublishRates(ctx, c.cluster, c.event)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
