package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/demo"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupLoad, demoCommand) }

func demoCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run simulated clusters through the real pipeline",
		Long: "Demo writes the files of several simulated clusters, loads them with the commands that you would\n" +
			"use, and prints a usage report. It works in the subfolder demo of the data folder, on embedded servers.",
		Example: "  sluice demo\n  sluice demo --jobs 1000000 --seed 7",
		Args:    cobra.NoArgs,
	}
	seed := command.Flags().Uint64("seed", 1, "picks the simulated history")
	jobs := command.Flags().Int("jobs", 120_000, "how many runs to simulate")
	until := command.Flags().String("until", "now", "the `time` at which the simulated history ends")
	serve := command.Flags().Bool("serve", isTerminal(os.Stdout),
		"then serve the dashboard until interrupted (default on a terminal)")
	command.Flags().Lookup("serve").DefValue = "false"
	a.httpAddrFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		end, err := schemas.ParseTime(*until, time.UTC, time.Now())
		if err != nil || end.IsZero() || end.After(time.Now()) {
			return usageError(fmt.Errorf("--until: %w", cmp.Or(err, errors.New("give a time that has passed"))))
		}
		dir, err := a.dataDir()
		if err != nil {
			return err
		}
		// Nothing of a real site may leak in, and nothing simulated may reach its servers.
		a.env = environment{DataDir: filepath.Join(dir, "demo")}
		if err := a.loadDemo(command.Context(), *seed, *jobs, end); err != nil {
			return err
		}
		if a.printDemoHints(); !*serve {
			return nil
		}
		return a.serve(command.Context())
	}
	return command
}

// printDemoHints writes past a.stderr, since its commands follow an export and need no --data-dir.
func (a *app) printDemoHints() {
	fmt.Fprintln(a.stderr.file, "\nTo go on with this ledger:")
	for _, name := range []string{"SLUICE_SERVER_URL", "SLUICE_NATS_URL", "SLUICE_CLICKHOUSE_URL", "SLUICE_CONFIG"} {
		if os.Getenv(name) != "" {
			fmt.Fprintln(a.stderr.file, "  unset", name)
		}
	}
	fmt.Fprintln(a.stderr.file, "  export SLUICE_DATA_DIR="+shellescape.Quote(a.env.DataDir))
	fmt.Fprintln(a.stderr.file, table.Wrap("Then `sluice usage --by account` sums it, `sluice demand` asks if it had "+
		"enough GPUs, `sluice invoices diff` shows what has changed in its closed month, and `sluice serve` shows its "+
		"dashboard.", widthOf(a.stderr)))
}

func (a *app) loadDemo(ctx context.Context, seed uint64, jobs int, end time.Time) error {
	if _, err := a.worker(ctx); err != nil {
		return err
	}
	book, err := a.book(ctx)
	if err != nil {
		return err
	}
	files := filepath.Join(a.env.DataDir, "files")
	if err := os.MkdirAll(files, 0o700); err != nil {
		return err
	}
	script, err := demo.Write(files, seed, jobs, end)
	if err != nil {
		return usageError(err)
	}
	// An earlier demo had another history, which must not add to this one.
	published, err := a.publishedClusters(ctx, book)
	if err != nil {
		return err
	}
	for _, cluster := range published {
		if slices.Contains(script.Clusters, cluster) {
			script.Load = slices.Insert(script.Load, 0, []string{"forget", "--yes", "--cluster", cluster})
		}
	}
	if _, closed := book.ClosingOf(script.Month); closed { // its invoices stay, as all do
		script.Load = slices.DeleteFunc(script.Load, func(step []string) bool { return step[0] == "invoices" })
	}
	fmt.Fprintln(a.stderr, "The simulated files are in", files)
	results := a.stdout
	defer func() { a.stdout, a.stderr.muted = results, false }()
	a.stdout, a.stderr.muted = io.Discard, true // Each command's line says enough.
	for _, step := range append(script.Load, script.Report) {
		if step[0] == script.Report[0] {
			a.stdout = results
			fmt.Fprintln(a.stderr.file)
		}
		shown := strings.ReplaceAll(strings.Join(step, " "), files+string(filepath.Separator), "")
		fmt.Fprintln(a.stderr.file, "$ sluice", shown)
		if err := a.execute(ctx, step); err != nil {
			return err
		}
	}
	return nil
}
