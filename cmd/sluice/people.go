package main

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/people"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func init() { register(groupLoad, peopleCommand) }

func peopleCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "people",
		Short:   "Keep the list of who is behind each login",
		Long:    "The list joins one person's logins across clusters, for --by person and --by supervisor.",
		Example: "  sluice people load people.csv\n  sluice people unlisted --from 30d",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError(errors.New("say what to do: people load, sync, list or unlisted"))
		},
	}
	command.AddCommand(
		peopleLoadCommand(a), peopleSyncCommand(a),
		a.reportCommand(report.People, &cobra.Command{
			Use: "list", Short: "Show the people list", Example: "  sluice people list --supervisor 'Ada Lovelace'",
		}),
		a.reportCommand(report.Unlisted, &cobra.Command{
			Use: "unlisted", Short: "Show the logins that are not in the list, with their usage",
			Example: "  sluice people unlisted --from 30d --sort -rgu_hours",
		}))
	return command
}

func peopleLoadCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Short: "Replace the people list with a CSV file, or date the file into it",
		Long: "The columns are cluster,login,person,supervisor,split,from,to,email; login and person are needed.\n" +
			"Any other, such as department, can be given to --by. cluster may be a domain, or empty for all.\n" +
			"A person has a row for each supervisor, and split is that one's part. A run belongs to whoever is\n" +
			"listed at its start. With --merge, the file holds from --since on, and the past stays as it is.",
		Example: "  sluice people load --dry-run people.csv\n  sluice people load people.csv\n" +
			"  sluice people load --merge --since today people.csv",
	}
	merge := command.Flags().Bool("merge", false, "keep the past: end the rows that the file lacks, and open new ones")
	since := nonEmptyFlag(command, "since", "with --merge, the `time` from which the file holds (default: now)")
	read := func(file string, options input.Options) (*schemas.SiteEvent, string, error) {
		if *since != "" && !*merge {
			return nil, "", usageError(errors.New("--since needs --merge, or the file would replace the whole list"))
		}
		list, err := sources.ReadPeople(file, a.stdin, options)
		if err != nil || !*merge {
			summary := "The people list has " + table.Counted(len(list.GetMemberships()), "row") + "."
			return &schemas.SiteEvent{People: list}, summary, err
		}
		from, err := parseInstant("since", cmp.Or(*since, "now"), options.Zone)
		if err != nil {
			return nil, "", err
		}
		book, err := a.book(command.Context())
		if err != nil {
			return nil, "", err
		}
		event, err := people.Merge(book.People, list, from, time.Now())
		tally := people.Compare(book.People, list, from.Unix())
		return event, fmt.Sprintf("Logins from %s on: %s.", table.Instant(from), tally), err
	}
	return a.sheetCommand(schemas.KindPeopleLoad, command, read)
}
