package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
)

// The groups under which help lists the commands.
const (
	groupLoad    = "Load data:"
	groupReport  = "Ask:"
	groupAudit   = "Audit:"
	groupOperate = "Operate:"
)

type registration struct {
	group string
	build func(*app) *cobra.Command
}

var registrations []registration

// register adds a command. Each command's file calls it.
func register(group string, build func(*app) *cobra.Command) {
	registrations = append(registrations, registration{group, build})
}

// rootCommand makes all the commands.
func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sluice",
		Short: "Exact GPU accounting for HPC clusters",
		Long: "Sluice turns the job records of Slurm, PBS, LSF, Grid Engine and OAR into one ledger, in GPUs\n" +
			"and in Reference GPU Units (RGUs). It needs no server: NATS and ClickHouse are embedded.",
		Example:       "  sluice demo\n  sluice run",
		SilenceErrors: true, SilenceUsage: true,
	}
	// The flags have no defaults, so that help cannot print a password.
	global := root.PersistentFlags()
	global.StringVar(&a.flags.DataDir, "data-dir", "", "`folder` of the embedded servers (SLUICE_DATA_DIR)")
	global.StringVar(&a.flags.Config, "config", "", "the site `file` (SLUICE_CONFIG)")
	global.StringVar(&a.flags.NATS.URL, "nats-url", "",
		"`URL` of an external NATS; keep a password in SLUICE_NATS_URL instead")
	global.StringVar(&a.flags.ClickHouse.URL, "clickhouse-url", "",
		"`URL` of an external ClickHouse; keep a password in SLUICE_CLICKHOUSE_URL instead")

	for _, group := range []string{groupLoad, groupReport, groupAudit, groupOperate} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, r := range registrations {
		command := r.build(a)
		command.GroupID = r.group
		root.AddCommand(command)
	}
	return root
}

// serviceCommands run where the ledger is, whatever SLUICE_SERVER_URL says.
var serviceCommands = []string{"sluice run", "sluice serve", "sluice work", "sluice scrape"}

func (a *app) execute(ctx context.Context, args []string) error {
	root, understood := a.rootCommand(), false
	a.completeNames(root)
	fitHelp(root, widthOf(a.stdout))
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if command.Name() == cobra.ShellCompRequestCmd {
			return nil // The flags that are being completed have not been read yet.
		}
		if err := cmp.Or(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
			return err
		}
		understood, a.command = true, command.CommandPath()
		if err := a.configure(ctx); err != nil {
			return err
		}
		return a.defaultToOnlyCluster(command)
	}
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !understood {
		return usageError(fmt.Errorf("%w\nsee `%s --help`", err, command.CommandPath()))
	}
	return err
}
