package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupAudit, explainCommand) }

func explainCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "explain [--cluster NAME] JOBID",
		Short: "Show why a job's figures are what they are",
		Long: "For each run of the job, explain shows what the scheduler said, the rates that applied, how its GPUs\n" +
			"were named, the arithmetic to each figure, what it used, and the reports that it came from. JOBID\n" +
			"may be a raw id, ARRAY_TASK or LEADER+OFFSET.",
		Example: "  sluice explain 47622739\n  sluice explain --cluster beluga 47622800_3",
		Args:    cobra.ExactArgs(1),
	}
	cluster, format := new(clusterName), outputFlag(command)
	command.Flags().Var(cluster, "cluster", "the job's cluster (default: the only one that has such a job)")
	zoneName := siteZoneFlag(command, "of the times, which in CSV and JSON are otherwise in UTC")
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
		if cluster.name == "" {
			if cluster.name, err = clusterOfJob(ctx, reader, job); err != nil {
				return err
			}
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
		if format.format != "table" {
			*zoneName = cmp.Or(*zoneName, "UTC")
		}
		zone, err := a.siteZone(ctx, *zoneName)
		if err != nil {
			return err
		}
		explanations, err := a.explain(ctx, cluster.name, runs, zone)
		if err != nil {
			return err
		}
		if format.format != "table" {
			return format.write(a.stdout, audit.ExplanationsTable(explanations))
		}
		return a.printExplanations(explanations)
	}
	return command
}

func (a *app) explain(
	ctx context.Context, cluster string, runs []audit.StoredRun, zone *time.Location,
) ([]audit.Explanation, error) {
	ledger, ledgerErr := a.ledger(ctx)
	streams, streamsErr := a.streams(ctx)
	book, bookErr := a.book(ctx)
	reader, readerErr := a.reader(ctx)
	if err := cmp.Or(ledgerErr, streamsErr, bookErr, readerErr); err != nil {
		return nil, err
	}
	explanations := audit.Explain(book, cluster, runs, zone)
	if err := audit.AddUse(ctx, reader, cluster, runs, explanations); err != nil {
		return nil, err
	}
	return explanations, audit.AddOrigins(ctx, ledger, streams.Reports, book, cluster, explanations)
}

// clusterOfJob returns the only cluster that has a job.
func clusterOfJob(ctx context.Context, reader *report.Reader, job schemas.JobID) (string, error) {
	clusters, err := reader.AskAs(administrator).Column(ctx, report.Jobs,
		url.Values{"job": {job.String()}, "fields": {"cluster"}}, "cluster")
	switch slices.Sort(clusters); {
	case err != nil:
		return "", err
	case len(clusters) == 0:
		return "", fmt.Errorf("the ledger has no job %s", job)
	case len(clusters) > 1:
		return "", usageError(fmt.Errorf("job %s is on each of %s: name one, as in `sluice explain --cluster %s %[1]s`",
			job, strings.Join(clusters, ", "), clusters[0]))
	}
	return clusters[0], nil
}

func (a *app) printExplanations(explanations []audit.Explanation) error {
	var lines []string
	width := widthOf(a.stdout)
	for _, explanation := range explanations {
		lines = append(lines, "", oneLine(explanation.Title))
		for _, section := range explanation.Sections {
			lines = append(lines, "", "  "+oneLine(section.Title))
			labelWidth := 0
			for _, line := range section.Lines {
				labelWidth = max(labelWidth, utf8.RuneCountInString(oneLine(line.Label)))
			}
			margin := strings.Repeat(" ", len("    ")+labelWidth+len("  "))
			for _, line := range section.Lines {
				value := strings.TrimLeft(table.Wrap(margin+oneLine(line.Value), width), " ")
				lines = append(lines, fmt.Sprintf("    %-*s  %s", labelWidth, oneLine(line.Label), value))
			}
		}
	}
	return paged(a.stdout, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, strings.Join(lines[1:], "\n"))
		return err
	})
}
