package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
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
			return usageError(errors.New("say what to do: people load, list or unlisted"))
		},
	}
	command.AddCommand(
		a.sheetCommand(&cobra.Command{
			Short: "Replace the people list with a CSV file",
			Long: "The columns are cluster,login,person,supervisor,split,from,to; only login and person are needed.\n" +
				"cluster may be a domain, or empty for all. A person has a row for each supervisor, and split is that\n" +
				"one's part. A run belongs to whoever is listed at its start.",
			Example: "  sluice people load people.csv",
		}, func(file string, options input.Options) (*schemas.SiteEvent, string, error) {
			people, err := sources.ReadPeople(file, a.stdin, options)
			return &schemas.SiteEvent{People: people}, prose.Sprintf("The people list has %d rows.", len(people.GetMemberships())), err
		}),
		a.reportCommand(report.People, &cobra.Command{Use: "list", Short: "Show the people list", Example: "  sluice people list --supervisor 'Ada Lovelace'"}),
		a.reportCommand(report.Unlisted, &cobra.Command{
			Use: "unlisted", Short: "Show the logins that are not in the list, with their usage", Example: "  sluice people unlisted --from 30d --sort -rgu_hours",
		}))
	return command
}

// sheetCommand makes the load command of a table that holds for the whole site.
func (a *app) sheetCommand(command *cobra.Command, read func(string, input.Options) (event *schemas.SiteEvent, summary string, err error)) *cobra.Command {
	command.Use, command.Args = "load FILE", cobra.ExactArgs(1)
	zoneName := command.Flags().String("timezone", "UTC", "`zone` of dates without an offset")
	command.RunE = func(command *cobra.Command, args []string) error {
		zone, err := schemas.LoadZone(*zoneName)
		if err != nil {
			return usageError(err)
		}
		event, summary, err := read(args[0], input.Options{Zone: zone})
		if err != nil {
			return err
		}
		if err := a.change(command.Context(), nil, ratesChange{site: event}); err != nil {
			return err
		}
		fmt.Fprintln(a.stderr, summary)
		return nil
	}
	return command
}
