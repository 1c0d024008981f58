package main

import (
	"cmp"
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
	flags, format := command.Flags(), outputFlag(command)
	request := checkRequest{cluster: optionalCluster(command), period: periodFlags(command)}
	format.addFields(command)
	flags.StringSliceVar(&request.skip, "skip", nil, "`checks` to leave out")
	completeWith(command, "skip", audit.Names)
	flags.BoolVar(&request.againstScheduler, "against-scheduler", false,
		"compare with the scheduler instead, run for run (default: the last 7 days)")
	flags.BoolVar(&request.repair, "repair", false,
		"with --against-scheduler, publish the runs that are missing or differ")
	flags.IntVar(&request.wasters, "waste", 0, "also name so many `users` who waste the most RGU-hours")
	flags.Lookup("waste").NoOptDefVal = "10"
	command.RunE = func(command *cobra.Command, _ []string) error {
		for _, name := range request.skip {
			if !slices.Contains(audit.Names, name) {
				return usageError(fmt.Errorf("--skip: %q is none of %s", name, strings.Join(audit.Names, ", ")))
			}
		}
		if request.repair && !request.againstScheduler {
			return usageError(errors.New("--repair needs --against-scheduler"))
		}
		if request.wasters < 0 {
			return usageError(errors.New("--waste: give a number above 0"))
		}
		check := a.checkLedger
		if a.asksServer() && !request.againstScheduler && request.wasters == 0 {
			check = a.askServerToCheck
		}
		findings, err := check(command.Context(), request)
		if err != nil {
			return err
		}
		return a.printFindings(format, findings)
	}
	return command
}

// checkRequest is the flags of check.
type checkRequest struct {
	cluster                  *clusterName
	period                   period
	skip                     []string
	againstScheduler, repair bool
	wasters                  int
}

func (a *app) checkLedger(ctx context.Context, request checkRequest) ([]audit.Finding, error) {
	if err := a.stores().Verify(ctx); err != nil {
		return nil, err
	}
	reader, err := a.reader(ctx)
	if err != nil {
		return nil, err
	}
	// A misspelled cluster would have no faults. A comparison takes its clusters from the site file instead.
	if request.cluster.name != "" && !request.againstScheduler {
		if err := a.requirePublishedCluster(ctx, request.cluster.name); err != nil {
			return nil, err
		}
	}
	extent, err := request.period.extent(ctx, a, request.cluster.name)
	if err != nil {
		return nil, err
	}
	inspection, err := a.newAudit(ctx, reader, extent)
	if err != nil {
		return nil, err
	}
	var findings []audit.Finding
	if request.againstScheduler {
		findings, err = a.compareWithSchedulers(ctx, inspection, request.repair)
	} else {
		findings, err = inspection.Run(ctx, request.skip...)
	}
	if err != nil || request.wasters == 0 {
		return findings, err
	}
	wasters, err := audit.Wasters(ctx, reader, extent, request.wasters)
	return append(findings, wasters...), err
}

// askServerToCheck runs the checks there, which does not verify the stores' bytes.
func (a *app) askServerToCheck(ctx context.Context, request checkRequest) ([]audit.Finding, error) {
	replier, err := a.replier(ctx)
	if err != nil {
		return nil, err
	}
	cluster, p := request.cluster.name, request.period
	if cluster != "" {
		known, err := report.Ask(replier.Ask).Column(ctx, report.Status, url.Values{}, "cluster")
		if err = cmp.Or(err, requireAmong(cluster, known)); err != nil {
			return nil, err
		}
	}
	rows, err := replier.Ask(ctx, report.Check, url.Values{"from": {*p.from}, "to": {*p.to}, "timezone": {*p.zone}})
	if err != nil {
		return nil, err
	}
	findings, err := audit.FindingsIn(rows)
	return slices.DeleteFunc(findings, func(f audit.Finding) bool {
		return slices.Contains(request.skip, f.Check) || !f.Concerns(cluster)
	}), err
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

func (a *app) audit(
	ctx context.Context, reader *report.Reader, extent audit.Extent, skip ...string,
) ([]audit.Finding, error) {
	inspection, err := a.newAudit(ctx, reader, extent)
	if err != nil {
		return nil, err
	}
	return inspection.Run(ctx, skip...)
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
