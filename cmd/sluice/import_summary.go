package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-hpc/sluice/pipeline/imports"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// printImport says what an import did or would do, and returns its result. readErr is what stopped its reader.
func (a *app) printImport(ctx context.Context, result *imports.Import, preview *dryRun, readErr error) error {
	out := preview.prose(a)
	for _, notice := range result.Notices {
		a.say(a.stderr, oneLine(notice))
	}
	if result.Snapshots > 0 {
		fmt.Fprintln(out, table.Counted(result.Snapshots, "snapshot"), "of rates added")
	}
	var rejected uint64
	for _, cluster := range result.Clusters {
		if rejected += cluster.Rejected; readErr != nil && cluster.Records+cluster.Rejected == 0 {
			continue
		}
		a.printOutcome(out, cluster)
		if cluster.Records > 0 && a.hasLedger() && !preview.on {
			if err := a.printStored(ctx, out, cluster); err != nil {
				return errors.Join(readErr, err)
			}
		}
	}
	if number := result.Number(); number != 0 {
		a.say(out, changeNumber(number))
	}
	if preview.on && readErr == nil || preview.format.format != "table" {
		if preview.on {
			fmt.Fprintln(a.stderr, dryRunNotice)
		}
		readErr = errors.Join(readErr, preview.format.write(a.stdout, audit.RestatementTable(result.Restated)))
	}
	switch {
	case errors.Is(readErr, imports.ErrNoCluster):
		return usageError(readErr)
	case readErr != nil || rejected == 0:
		return readErr
	case preview.on:
		return exitError{errors.New("some records would be rejected"), exitRejected}
	default:
		const advice = "some records were rejected; `sluice rejects` shows them"
		return exitError{errors.New(advice), exitRejected}
	}
}

func (a *app) printOutcome(out io.Writer, c *imports.Cluster) {
	table.Prose.Fprintf(out, "%s: %s read, %d rejected\n", c.Name, table.Counted(c.Records, "run"), c.Rejected)
	for _, reject := range c.FirstRejects {
		fmt.Fprintln(a.stderr, indent("  ", printable(reject)))
	}
	if c.Records == 0 || !a.hasLedger() {
		return
	}
	table.Prose.Fprintf(out, "  %d new, %d changed, %d unchanged\n", c.New, c.Changed, c.Unchanged)
	for _, u := range c.Unapplied {
		table.Prose.Fprintf(out, "  %d not applied: %s\n", u.Runs, u.Reason)
		a.say(out, fmt.Sprintf("    In the file, %s; %s.", oneLine(u.Example), u.Remedy))
	}
}

// printStored gives the ledger's totals over the time that a cluster's records span, and what is unknown in them.
func (a *app) printStored(ctx context.Context, out io.Writer, c *imports.Cluster) error {
	reader, err := a.currentReader(ctx)
	if err != nil {
		return err
	}
	tallies, err := audit.ReadTallies(ctx, reader, audit.Extent{Cluster: c.Name, From: c.Earliest, To: c.Latest + 1})
	if err != nil {
		return err
	}
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	var sum audit.Tally
	for _, tally := range tallies {
		sum.Runs += tally.Runs
		sum.GPUHours += tally.GPUHours
		sum.RGUHours += tally.RGUHours
	}
	a.say(out, fmt.Sprintf("The ledger has %s submitted %s: %s GPU-hours, %s RGU-hours",
		table.Counted(sum.Runs, "run"), audit.Days(c.Earliest, c.Latest), hours(sum.GPUHours), hours(sum.RGUHours)))
	unknowns := audit.Noted(book, tallies, audit.Unknown)
	for _, unknown := range unknowns {
		code := unknown.Code()
		a.say(out, fmt.Sprintf("\nUnknown in %s, %s GPU-hours (%s):\n  %s",
			table.Counted(unknown.Runs, "run"), hours(unknown.GPUHours), code.Code, code.Meaning))
		if unknown.Remedy != "" {
			a.say(out, indent("  ", "To mend it, "+unknown.Remedy))
		}
	}
	untracked, err := audit.Untracked(ctx, reader, book, c.Name)
	for _, notice := range untracked {
		a.say(out, "\nNotice: "+notice.Cause+".\n"+indent("  ", "To mend it, "+notice.Remedy))
	}
	if len(unknowns)+len(untracked) > 0 {
		fmt.Fprintln(out)
	}
	return err
}
