package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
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
		job, err := schemas.ParseJobID(args[0])
		if err != nil {
			return usageError(err)
		}
		request := audit.JobRequest{Cluster: cluster.name, Job: job, Zone: *zoneName}
		if format.format != "table" {
			request.Zone = cmp.Or(request.Zone, "UTC")
		}
		explained, err := a.explain(command.Context(), request)
		if err != nil {
			return err
		}
		for _, note := range explained.Notes {
			a.say(a.stderr, note)
		}
		if format.format != "table" {
			return format.write(a.stdout, audit.ExplanationsTable(explained.Runs))
		}
		return a.printExplanations(explained.Runs)
	}
	return command
}

// explain asks the server, or else the ledger.
func (a *app) explain(ctx context.Context, request audit.JobRequest) (job audit.ExplainedJob, err error) {
	if a.asksServer() {
		client, err := a.client()
		if err != nil {
			return job, err
		}
		job, err = client.ExplainJob(ctx, request)
		return job, serverError(err)
	}
	reader, err := a.reader(ctx)
	if err != nil {
		return job, err
	}
	explainer, err := a.explainer(ctx, reader)
	if err != nil {
		return job, err
	}
	job, err = explainer.Job(ctx, request, administrator)
	return job, asUsageError(err)
}

// explainer connects to NATS only once a job is explained, so that a server can start while that is down.
func (a *app) explainer(ctx context.Context, reader *report.Reader) (*audit.Explainer, error) {
	ledger, err := a.ledger(ctx)
	reports := func(ctx context.Context, runs []schemas.IndexedRun) ([][]schemas.Report, error) {
		streams, err := a.streams(ctx)
		if err != nil {
			return nil, err
		}
		return streams.Reports(ctx, runs)
	}
	return &audit.Explainer{Reader: reader, Ledger: ledger, Reports: reports, Book: a.book}, err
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
		_, err := fmt.Fprintln(w, strings.TrimPrefix(strings.Join(lines, "\n"), "\n"))
		return err
	})
}
