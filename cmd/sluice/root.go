package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/sethvargo/go-envconfig"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/sinks/clickhouse"
)

// environment is what the SLUICE_ variables and the global flags set.
type environment struct {
	DataDir    string            `env:"DATA_DIR"`
	Config     string            `env:"CONFIG"`
	LogFormat  string            `env:"LOG_FORMAT, default=text"`
	NATS       stream.Config     `env:", prefix=NATS_"`
	ClickHouse clickhouse.Config `env:", prefix=CLICKHOUSE_"`
}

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

// readEnvironment fills a struct from the variables that start with SLUICE_.
func readEnvironment[T any](ctx context.Context, target *T) error {
	return usageError(envconfig.ProcessWith(ctx, &envconfig.Config{
		Target: target, Lookuper: envconfig.PrefixLookuper("SLUICE_", envconfig.OsLookuper()),
	}))
}

func (a *app) execute(ctx context.Context, args []string) error {
	var flags environment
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
	global.StringVar(&flags.DataDir, "data-dir", "", "`folder` of the embedded servers (SLUICE_DATA_DIR)")
	global.StringVar(&flags.Config, "config", "", "the site `file` (SLUICE_CONFIG)")
	global.StringVar(&flags.NATS.URL, "nats-url", "",
		"`URL` of an external NATS; keep a password in SLUICE_NATS_URL instead")
	global.StringVar(&flags.ClickHouse.URL, "clickhouse-url", "",
		"`URL` of an external ClickHouse; keep a password in SLUICE_CLICKHOUSE_URL instead")

	for _, group := range []string{groupLoad, groupReport, groupAudit, groupOperate} {
		root.AddGroup(&cobra.Group{ID: group, Title: group})
	}
	for _, r := range registrations {
		command := r.build(a)
		command.GroupID = r.group
		root.AddCommand(command)
	}
	understood := false
	root.PersistentPreRunE = func(command *cobra.Command, _ []string) error {
		if err := cmp.Or(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
			return err
		}
		understood = true
		return a.configure(ctx, flags)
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

func (a *app) configure(ctx context.Context, flags environment) error {
	if a.log != nil {
		return nil // a command that runs others has settled this for them
	}
	a.env = flags // the environment fills only what the flags left empty
	if err := readEnvironment(ctx, &a.env); err != nil {
		return err
	}
	switch a.env.LogFormat {
	case "text":
		a.log = slog.New(slog.NewTextHandler(a.stderr, nil))
	case "json":
		a.log = slog.New(slog.NewJSONHandler(a.stderr, nil))
	default:
		return usageError(fmt.Errorf("SLUICE_LOG_FORMAT is %q; use text or json", a.env.LogFormat))
	}
	return nil
}

// dataDir returns the folder of the embedded servers and of generated secrets.
func (a *app) dataDir() (string, error) {
	if a.env.DataDir != "" {
		return a.env.DataDir, nil
	}
	if base := os.Getenv("XDG_DATA_HOME"); base != "" {
		return filepath.Join(base, "sluice"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("set SLUICE_DATA_DIR: %w", err)
	}
	return filepath.Join(home, ".local", "share", "sluice"), nil
}
