package main

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

const dryRunNotice = "This is a dry run: nothing was changed."

// dryRun is the flags of a command that can show a change without making it.
type dryRun struct {
	on     bool
	format *output
}

func dryRunFlags(command *cobra.Command) *dryRun {
	preview := &dryRun{format: outputFlag(command)}
	command.Flags().BoolVar(&preview.on, "dry-run", false,
		"change nothing; show the runs and hours that would be restated")
	return preview
}

// prose returns where a command's sentences go: standard output, unless that is for a program.
func (d *dryRun) prose(a *app) io.Writer {
	if d.format.format != "table" {
		return a.stderr
	}
	return a.stdout
}

// change publishes a change and returns once its effect can be queried, or only shows what it would restate. It
// publishes nothing unless all of it is sound. preview may be nil.
func (a *app) change(ctx context.Context, preview *dryRun, change settings.Change) error {
	before, err := a.book(ctx)
	if err != nil {
		return err
	}
	after, err := change.Preview(before)
	if err != nil {
		return err
	}
	if preview != nil && preview.on {
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		restated, err := audit.DryRun(ctx, reader, change.Kind, before, after)
		if err != nil {
			return err
		}
		fmt.Fprintln(a.stderr, dryRunNotice)
		return preview.format.write(a.stdout, restated)
	}
	change.Condense(before)
	var number uint64
	stop := a.showRestating(ctx, "restating")
	err = a.publish(ctx, func(streams *stream.Streams) (err error) {
		number, err = change.Publish(ctx, streams)
		return err
	})
	stop()
	printChangeNumber(a.stderr, number)
	return err
}

func printChangeNumber(w io.Writer, number uint64) {
	if number != 0 {
		fmt.Fprintln(w, changeNumber(number))
	}
}

func changeNumber(number uint64) string {
	return fmt.Sprintf("This is change %d. `sluice undo %[1]d` takes it back.", number)
}

func ratesChange(kind, source, cluster string, event *schemas.RatesEvent) settings.Change {
	return settings.Change{Kind: kind, Source: source, Events: []settings.Event{{Cluster: cluster, Rates: event}}}
}
