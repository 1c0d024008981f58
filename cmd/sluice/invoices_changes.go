package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/invoice/closing"
)

func diffCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "diff --month YYYY-MM",
		Short: "Show what has changed in a month since it was closed, and why",
		Long: "The causes add up to the month's cost now, less its cost when it was closed. carried_to is the month\n" +
			"whose invoices have the change; it is NULL until the next closing.",
		Example: "  sluice invoices diff\n  sluice invoices diff --runs --output csv",
		Args:    cobra.NoArgs,
	}
	flags, request := command.Flags(), closing.DiffRequest{}
	month := nonEmptyFlag(command, "month", "the month, such as `2025-03` (default: the one closed last)")
	flags.StringVar(&request.Payer, "payer", "", "only this account or supervisor")
	flags.BoolVar(&request.Runs, "runs", false, "a row for each run and cause")
	format := outputFlag(command)
	format.addFields(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		if *month != "" {
			zone, err := a.siteZone(ctx, "")
			if err != nil {
				return err
			}
			if request.Month, err = parseMonth(*month, zone); err != nil {
				return err
			}
		}
		return a.withBooks(ctx, func(books closing.Books) error {
			changes, notes, err := books.Diff(ctx, request)
			if err != nil {
				return err
			}
			for _, note := range notes {
				fmt.Fprintln(a.stderr, printable(note))
			}
			return format.write(a.stdout, changes)
		})
	}
	return command
}

func creditCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "credit --reason TEXT ([--cluster NAME] --job ID | --payer NAME --amount X)",
		Short: "Refund a job or an amount, on the next invoice",
		Long: "A job's credit goes to whoever pays for the job. It is the job's whole charge, or as much of it as\n" +
			"--amount says. The payer reads the reason on the invoice.",
		Example: "  sluice invoices credit --cluster beluga --job 47622739 --reason 'The node failed'\n" +
			"  sluice invoices credit --payer rrg-ada_gpu --amount 250 --reason 'Start-up grant'",
		Args: cobra.NoArgs,
	}
	flags, request, cluster := command.Flags(), closing.CreditRequest{}, new(clusterName)
	flags.Var(cluster, "cluster", "the job's cluster (default: the only one)")
	job := flags.String("job", "", "the job's `id`: 4711, or 4700_11 for a task of an array")
	flags.StringVar(&request.Payer, "payer", "", "the `account or supervisor` to refund")
	amount := flags.String("amount", "", "the `amount`, in the site's currency")
	flags.StringVar(&request.Reason, "reason", "", "why, in `words` for the invoice (required)")
	_ = command.MarkFlagRequired("reason") // the flag exists
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx := command.Context()
		ofJob := *job != "" && request.Payer == ""
		if ofPayer := request.Payer != "" && *amount != "" && cluster.name+*job == ""; !ofJob && !ofPayer {
			return usageError(errors.New("give --job, or --payer and --amount"))
		}
		if flags.Changed("amount") {
			parsed, err := schemas.ParseAmount(*amount)
			if err != nil {
				return usageError(fmt.Errorf("--amount: %w", err))
			}
			request.Amount = &parsed
		}
		if request.Cluster = cluster.name; ofJob {
			if request.Job, err = schemas.ParseJobID(*job); err != nil {
				return usageError(fmt.Errorf("--job: %w", err))
			}
			if cluster.name == "" {
				request.Cluster, err = a.onlyCluster(ctx)
			} else {
				err = a.requireKnownCluster(ctx, cluster.name)
			}
			if err != nil {
				return err
			}
		}
		var credit rates.Credit
		if err := a.withBooks(ctx, func(books closing.Books) (err error) {
			credit, err = books.Credit(ctx, request)
			return err
		}); err != nil {
			return err
		}
		fmt.Fprintf(a.stdout, "Credited %s %s. The next closing puts it on an invoice.\n", credit.Amount,
			credit.Currency)
		printChangeNumber(a.stderr, credit.Change)
		return nil
	}
	return command
}
