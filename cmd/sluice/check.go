package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupAudit, checkCommand) }

func checkCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "check",
		Short: "Check that the ledger is current and sound",
		Long: "Check gives the cause, the size in GPU-hours and the remedy of each fault, and exits with 1 if there\n" +
			"is one. It first verifies every byte of both stores. The checks are:\n" + strings.Join(audit.Names, ", ") +
			".",
		Example: "  sluice check\n  sluice check --cluster beluga --from 7d --against-scheduler --repair",
		Args:    cobra.NoArgs,
	}
	cluster, period, format := optionalCluster(command), periodFlags(command), outputFlag(command)
	format.addFields(command)
	skip := command.Flags().StringSlice("skip", nil, "`checks` to leave out")
	completeWith(command, "skip", audit.Names)
	against := command.Flags().Bool("against-scheduler", false,
		"compare with the scheduler instead, run for run (default: the last 7 days)")
	repair := command.Flags().Bool("repair", false,
		"with --against-scheduler, publish the runs that are missing or differ")
	waste := command.Flags().Int("waste", 0, "also name so many `users` who waste the most RGU-hours")
	command.Flags().Lookup("waste").NoOptDefVal = "10"
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		for _, name := range *skip {
			if !slices.Contains(audit.Names, name) {
				return usageError(fmt.Errorf("--skip: %q is none of %s", name, strings.Join(audit.Names, ", ")))
			}
		}
		if *repair && !*against {
			return usageError(errors.New("--repair needs --against-scheduler"))
		}
		if a.asksServer() && !*against && *waste == 0 {
			findings, err := a.askServerToCheck(ctx, period)
			if err != nil {
				return err
			}
			return a.printFindings(format, slices.DeleteFunc(findings, func(f audit.Finding) bool {
				return slices.Contains(*skip, f.Check) || !f.Concerns(cluster.name)
			}))
		}
		if err := a.stores().Verify(ctx); err != nil {
			return err
		}
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		extent, err := period.extent(ctx, a, cluster.name)
		if err != nil {
			return err
		}
		inspection, err := a.newAudit(ctx, reader, extent)
		if err != nil {
			return err
		}
		var findings []audit.Finding
		if *against {
			findings, err = a.compareWithSchedulers(ctx, inspection, *repair)
		} else {
			findings, err = inspection.Run(ctx, *skip...)
		}
		if err != nil {
			return err
		}
		if *waste > 0 {
			wasters, err := audit.Wasters(ctx, reader, extent, *waste)
			if err != nil {
				return err
			}
			findings = append(findings, wasters...)
		}
		return a.printFindings(format, findings)
	}
	return command
}

// askServerToCheck runs the checks there, which does not verify the stores' bytes.
func (a *app) askServerToCheck(ctx context.Context, p period) ([]audit.Finding, error) {
	replier, err := a.replier(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := replier.Ask(ctx, report.Check, url.Values{"from": {*p.from}, "to": {*p.to}, "timezone": {*p.zone}})
	if err != nil {
		return nil, err
	}
	return audit.FindingsIn(rows)
}

func (a *app) newAudit(ctx context.Context, reader *report.Reader, extent audit.Extent) (*audit.Audit, error) {
	book, err := a.book(ctx)
	if err != nil {
		return nil, err
	}
	ledger, err := a.ledger(ctx)
	return &audit.Audit{
		Reader: reader, Ledger: ledger, Book: book, Extent: extent, Now: time.Now(), Durability: a.durability,
	}, err
}

func (a *app) audit(ctx context.Context, reader *report.Reader, extent audit.Extent) ([]audit.Finding, error) {
	inspection, err := a.newAudit(ctx, reader, extent)
	if err != nil {
		return nil, err
	}
	return inspection.Run(ctx)
}

func (a *app) durability(ctx context.Context) ([]schemas.DurabilityRisk, error) {
	if a.env.NATS.URL == "" {
		return nil, nil // the embedded server always syncs
	}
	streams, err := a.streams(ctx)
	if err != nil {
		return nil, err
	}
	return streams.Durability(ctx)
}

func (a *app) printFindings(format *output, findings []audit.Finding) error {
	asProse := format.format == "table" && format.fields == nil
	if !asProse {
		if err := format.write(a.stdout, audit.FindingsTable(findings)); err != nil {
			return err
		}
	} else {
		a.printFindingsAsProse(findings)
	}
	if slices.ContainsFunc(findings, func(f audit.Finding) bool { return f.Fault }) {
		return errors.New("the ledger has faults")
	}
	if asProse {
		fmt.Fprintln(a.stdout, "No faults.")
	}
	return nil
}

func (a *app) printFindingsAsProse(findings []audit.Finding) {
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
		a.say(a.stdout, heading+"\n  "+oneLine(f.Cause))
		if f.Remedy != "" {
			a.say(a.stdout, indent("  ", "Remedy: "+f.Remedy))
		}
		fmt.Fprintln(a.stdout)
	}
}
