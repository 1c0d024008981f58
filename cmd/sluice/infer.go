package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/infer"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func ratesInferCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "infer [--cluster NAME]",
		Short: "Recover lost weights from the stored jobs",
		Long: "Infer finds each partition's weights, how they were combined, and when they changed. Nothing\n" +
			"changes until --apply, which adds only the weights that were found. Inferred rates are marked as\n" +
			"such, and a real snapshot outranks them.",
		Example: "  sluice rates infer --cluster beluga\n  sluice rates infer --cluster beluga --apply",
		Args:    cobra.NoArgs,
	}
	cluster, format := requiredCluster(command), outputFlag(command)
	apply := command.Flags().Bool("apply", false, "put the weights that were found in place of any earlier inference")
	command.RunE = func(command *cobra.Command, _ []string) error {
		result, err := a.inferRates(command.Context(), cluster.name)
		if err != nil {
			return err
		}
		for _, change := range result.Backdated {
			fmt.Fprintf(a.stderr, "The weights that the scraper saw at %s were in force by %s.\n",
				table.UnixInstant(change.Snapshot.Since), table.UnixInstant(change.Since))
		}
		if err := format.write(a.stdout, audit.InferredTable(result.Rows)); err != nil {
			return err
		}
		switch {
		case result.Event == nil:
			fmt.Fprintln(a.stderr, "Nothing was changed: the runs tell no weight that the ledger lacks.")
		case !*apply:
			fmt.Fprintf(a.stderr, "Nothing was changed. --apply would %s.\n", describeInference(result.Event))
		default:
			fmt.Fprintf(a.stderr, "This will %s.\n", describeInference(result.Event))
			return a.change(command.Context(), nil, ratesChange(schemas.KindRatesInfer, "", cluster.name, result.Event))
		}
		return nil
	}
	return command
}

func describeInference(event *schemas.RatesEvent) string {
	if len(event.Snapshots) == 0 {
		return "remove the earlier inference, and add nothing"
	}
	return "add " + table.Counted(len(event.Snapshots), "inferred snapshot") + " where real ones are lacking"
}

func (a *app) inferRates(ctx context.Context, cluster string) (infer.Result, error) {
	reader, err := a.reader(ctx)
	if err != nil {
		return infer.Result{}, err
	}
	samples, err := audit.InferenceSamples(ctx, reader, cluster)
	if err != nil {
		return infer.Result{}, err
	}
	if len(samples) == 0 {
		return infer.Result{}, fmt.Errorf("%s has no runs with a billing to infer from", cluster)
	}
	book, err := a.book(ctx)
	if err != nil {
		return infer.Result{}, err
	}
	return infer.Weights(book, cluster, samples)
}
