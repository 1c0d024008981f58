package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/checks"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupAudit, checkCommand) }

func checkCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Check that the ledger is current and sound",
		Long: "Check gives the cause, the size in GPU-hours and the remedy of each fault, and exits with 1 if there is one.\n" +
			"The checks are " + strings.Join(checks.Names, ", ") + ".",
		Example: "  sluice check\n  sluice check --cluster beluga --from 7d --against-scheduler --repair",
		Args:    cobra.NoArgs,
	}
	cluster, period, format := optionalCluster(command), periodFlags(command), outputFlag(command)
	skip := command.Flags().StringSlice("skip", nil, "`checks` to leave out")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		for _, name := range *skip {
			if !slices.Contains(checks.Names, name) {
				return usageError(fmt.Errorf("--skip: %q is none of %s", name, strings.Join(checks.Names, ", ")))
			}
		}
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		extent, err := period.extent(ctx, a, cluster.name)
		if err != nil {
			return err
		}
		findings, err := a.audit(ctx, reader, extent, *skip...)
		if err != nil {
			return err
		}
		return a.printFindings(format, findings)
	}
	return command
}

// findings runs every check on the whole ledger, for the pages and the metrics.
func (a *app) findings(ctx context.Context) ([]report.Finding, error) {
	reader, err := a.currentReader(ctx)
	if err != nil {
		return nil, err
	}
	return a.audit(ctx, reader, report.AllRuns)
}

func (a *app) audit(ctx context.Context, reader *report.Reader, extent report.Extent, skip ...string) ([]report.Finding, error) {
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	audit := checks.Audit{Reader: reader, Book: book, Extent: extent, Now: time.Now(), Durability: a.durability}
	return audit.Run(ctx, skip...)
}

func (a *app) durability(ctx context.Context) ([]string, error) {
	if a.env.NATS.URL == "" {
		return nil, nil // the embedded server always syncs
	}
	streams, err := a.streams(ctx)
	if err != nil {
		return nil, err
	}
	return streams.Durability(ctx)
}

func (a *app) printFindings(format *output, findings []report.Finding) error {
	if format.format != "table" {
		if err := format.write(a.stdout, report.FindingsTable(findings)); err != nil {
			return err
		}
	} else {
		a.printFindingsAsProse(findings)
	}
	if slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Fault }) {
		return errors.New("the ledger has faults")
	}
	if format.format == "table" {
		fmt.Fprintln(a.stdout, "No faults.")
	}
	return nil
}

func (a *app) printFindingsAsProse(findings []report.Finding) {
	for _, f := range findings {
		heading := "notice " + f.Check
		if f.Fault {
			heading = "FAULT " + f.Check
		}
		if f.Cluster != "" {
			heading += " on " + f.Cluster
		}
		if f.GPUHours > 0 {
			heading += ", " + hours(f.GPUHours) + " GPU-hours"
		}
		fmt.Fprintf(a.stdout, "%s\n  %s\n", heading, oneLine(f.Cause))
		if f.Remedy != "" {
			fmt.Fprintln(a.stdout, indent("  ", "Remedy: "+printable(f.Remedy)))
		}
		fmt.Fprintln(a.stdout)
	}
}

// period is --from and --to, for commands that take runs by their submit time.
type period struct{ from, to, zone *string }

func periodFlags(command *cobra.Command) period {
	return period{
		from: command.Flags().String("from", "", "only from this `time` on, or from so long ago (30d)"),
		to:   command.Flags().String("to", "", "only before this `time`"),
		zone: clusterZoneFlag(command),
	}
}

func (p period) extent(ctx context.Context, a *app, cluster string) (report.Extent, error) {
	extent := report.Extent{Cluster: cluster, To: schemas.LatestTime}
	zone, err := a.clusterZone(ctx, cluster, *p.zone)
	if err != nil {
		return extent, err
	}
	from, fromErr := parseInstant("from", *p.from, zone)
	to, toErr := parseInstant("to", *p.to, zone)
	if extent.From = max(from.Unix(), 0); !to.IsZero() {
		extent.To = min(to.Unix(), extent.To)
	}
	if err = errors.Join(fromErr, toErr); err == nil && extent.To <= extent.From {
		err = usageError(errors.New("--to must be after --from"))
	}
	return extent, err
}
