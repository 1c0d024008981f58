package main

import (
	"cmp"
	"context"
	"fmt"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupAudit, explainCommand) }

func explainCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "explain --cluster NAME JOBID",
		Short: "Show why a job's figures are what they are",
		Long: "For each run of the job, explain shows what the scheduler said, the rates that applied, how its GPUs\n" +
			"were named, the arithmetic to each figure, what it used, and the reports that it came from. JOBID\n" +
			"may be a raw id, ARRAY_TASK or LEADER+OFFSET.",
		Example: "  sluice explain --cluster beluga 47622739\n  sluice explain --cluster beluga 47622800_3",
		Args:    cobra.ExactArgs(1),
	}
	cluster, format := requiredCluster(command), outputFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		job, err := schemas.ParseJobID(args[0])
		if err != nil {
			return usageError(err)
		}
		reader, err := a.reader(ctx)
		if err != nil {
			return err
		}
		runs, err := audit.ReadStoredRuns(ctx, reader, cluster.name, job.ID, job.Task)
		switch {
		case err != nil:
			return err
		case len(runs) == 0:
			missing := fmt.Errorf("%s has no job %s", cluster.name, args[0])
			return cmp.Or(a.requireKnownCluster(ctx, cluster.name), missing)
		case len(runs) == audit.MostStoredRuns:
			fmt.Fprintf(a.stderr, "These are the first %d runs. Name one task as %d_TASK.\n", len(runs), job.ID)
		}
		explanations, err := a.explain(ctx, cluster.name, runs)
		if err != nil {
			return err
		}
		if format.format != "table" {
			return format.write(a.stdout, explanationRows(explanations))
		}
		return a.printExplanations(explanations)
	}
	return command
}

func (a *app) explain(ctx context.Context, cluster string, runs []audit.StoredRun) ([]audit.Explanation, error) {
	ledger, ledgerErr := a.ledger(ctx)
	streams, streamsErr := a.streams(ctx)
	book, bookErr := a.book(ctx)
	reader, readerErr := a.reader(ctx)
	if err := cmp.Or(ledgerErr, streamsErr, bookErr, readerErr); err != nil {
		return nil, err
	}
	explanations := audit.Explain(book, cluster, runs)
	if err := audit.AddUse(ctx, reader, cluster, runs, explanations); err != nil {
		return nil, err
	}
	return explanations, audit.AddOrigins(ctx, ledger, streams.Reports, book, cluster, explanations)
}

func explanationRows(explanations []audit.Explanation) *table.Table {
	var rows [][]table.Cell
	for i, explanation := range explanations {
		for _, section := range explanation.Sections {
			run, title := table.Count(uint64(i+1)), table.Text(section.Title)
			for _, line := range section.Lines {
				rows = append(rows, []table.Cell{run, title, table.Text(line.Label), table.Text(line.Value)})
			}
		}
	}
	return table.Of([]string{"run", "section", "label", "value"}, rows)
}

func (a *app) printExplanations(explanations []audit.Explanation) error {
	out := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	for i, explanation := range explanations {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintln(out, explanation.Title)
		for _, section := range explanation.Sections {
			fmt.Fprintf(out, "\n  %s\n", section.Title)
			for _, line := range section.Lines {
				fmt.Fprintf(out, "    %s\t%s\n", oneLine(line.Label), oneLine(line.Value))
			}
		}
	}
	return out.Flush()
}
