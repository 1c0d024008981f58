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
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func init() { register(groupReport, invoicesCommand) }

func invoicesCommand(a *app) *cobra.Command {
	command := a.catalogueCommand(report.Invoices)
	command.Short = "Close months into invoices, list them, and see what has changed since"
	command.AddCommand(a.reportCommand(report.Invoices, &cobra.Command{Use: "list"}),
		closeCommand(a), exportInvoicesCommand(a), diffCommand(a), creditCommand(a))
	return command
}

func (a *app) withBooks(ctx context.Context, use func(closing.Books) error) error {
	if !a.hasLedger() {
		return usageError(errors.New("invoices need the database too: set SLUICE_CLICKHOUSE_URL"))
	}
	return a.stores().WithBooks(ctx, use)
}

// parseMonth reads --month, whose default is the last month that is over in a zone.
func parseMonth(text string, zone *time.Location) (time.Time, error) {
	month, err := invoice.ParseMonth(text, time.Now().In(zone))
	if err != nil {
		return month, usageError(fmt.Errorf("--month: %w", err))
	}
	return month, nil
}

func closeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "close --month YYYY-MM --by account|supervisor",
		Short: "Freeze a month: write a numbered invoice for each payer",
		Long: "Each invoice has the payer's usage in the month, what has changed in the months closed before,\n" +
			"and new credits. Nothing changes it afterwards, not even `undo`, so look at --dry-run first.\n" +
			"A month that is not over, not covered or has unpriced usage is refused without --force.",
		Example: "  sluice invoices close --month 2025-03 --by account --dry-run\n" +
			"  sluice invoices close --month 2025-03 --by account --out invoices",
		Args: cobra.NoArgs,
	}
	flags, request := command.Flags(), closing.Request{Now: time.Now()}
	month := nonEmptyFlag(command, "month",
		"the month, such as `2025-03`, or last for the last that is over (required)")
	_ = command.MarkFlagRequired("month") // the flag exists
	by := flags.String("by", "", "an invoice for each `account or supervisor` (default: as last time, or account)")
	zone := flags.String("timezone", "", "`zone` in which the month begins and ends (default: the site's, or UTC)")
	out := nonEmptyFlag(command, "out", "also write each invoice into this `folder`, as HTML and CSV")
	dryRun := flags.Bool("dry-run", false, "change nothing; show the invoices and what would stop them")
	flags.BoolVar(&request.Force, "force", false, "close a month that is not over, not covered or not all priced")
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		request.By = strings.ToLower(*by)
		if !slices.Contains([]string{"", schemas.ByAccount, schemas.BySupervisor}, request.By) {
			return usageError(errors.New("--by: use account or supervisor"))
		}
		location, err := a.siteZone(ctx, *zone)
		if err != nil {
			return err
		}
		if request.Month, err = parseMonth(*month, location); err != nil {
			return err
		}
		var draft *closing.Draft
		if err := a.withBooks(ctx, func(books closing.Books) (err error) {
			if *dryRun {
				draft, err = books.Preview(ctx, request)
			} else {
				draft, err = books.Close(ctx, request)
			}
			return err
		}); err != nil {
			return err
		}
		if a.describeClosing(draft, *dryRun); *out == "" || *dryRun || len(draft.Invoices) == 0 {
			return format.write(a.stdout, draft.Table())
		}
		return a.exportInvoices(ctx, url.Values{"month": {draft.Month}}, *out, format)
	}
	return command
}

func (a *app) describeClosing(draft *closing.Draft, dryRun bool) {
	for _, obstacle := range draft.Obstacles {
		fmt.Fprintln(a.stderr, printable(obstacle))
	}
	if len(draft.Skipped) > 0 {
		fmt.Fprintf(a.stderr, "These earlier months are still open, and on no invoice: %s.\n",
			strings.Join(draft.Skipped, ", "))
	}
	if slices.ContainsFunc(draft.Invoices, func(in *schemas.Invoice) bool { return in.Payer == "" }) {
		fmt.Fprintf(a.stderr, "Some usage has no %s, and is on an invoice without a payer.\n", draft.By)
	}
	switch {
	case !dryRun:
		fmt.Fprintf(a.stderr, "%s is closed.\n", draft.Month)
	case len(draft.Obstacles) > 0:
		fmt.Fprintln(a.stderr, dryRunNotice, "As it stands, closing needs --force.")
	default:
		fmt.Fprintln(a.stderr, dryRunNotice)
	}
}

func exportInvoicesCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "export --out DIR",
		Short:   "Write invoices as pages that stand alone, and as CSV",
		Example: "  sluice invoices export --invoice 1 --out invoices",
		Args:    cobra.NoArgs,
	}
	filters := url.Values{}
	for _, name := range []string{"month", "payer", "invoice"} {
		parameter, _ := report.Invoices.Parameter(name)
		command.Flags().Var(parameterFlag{parameter, filters}, name, parameter.Help)
	}
	out := nonEmptyFlag(command, "out", "the `folder` to write into (required)")
	_ = command.MarkFlagRequired("out") // the flag exists
	format := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		return a.exportInvoices(command.Context(), filters, *out, format)
	}
	return command
}

func (a *app) exportInvoices(ctx context.Context, filters url.Values, dir string, format *output) error {
	reader, _, err := a.prepare(ctx, report.Invoices, filters)
	if err != nil {
		return err
	}
	invoices, err := invoice.ReadInvoices(ctx, reader, filters, administrator)
	if err != nil {
		return err
	}
	if len(invoices) == 0 {
		return errors.New("no invoice fits; `sluice invoices list` shows them")
	}
	written, err := invoice.SaveInvoices(invoices, dir)
	if err != nil {
		return fmt.Errorf("%w; the invoices are safe, and `sluice invoices export --out DIR` writes them again",
			err)
	}
	return format.write(a.stdout, written)
}
