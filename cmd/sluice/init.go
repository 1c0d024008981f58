package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"al.essio.dev/pkg/shellescape"
	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/sitefile"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources"
)

func init() { register(groupLoad, initCommand) }

// usualSiteFile is the one that init writes and apply reads, unless they are given another.
const usualSiteFile = "site.yaml"

func initCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "init [SITE.yaml]",
		Short: "Write a first site file",
		Long: "Init asks the local Slurm, PBS or LSF, or reads a slurm.conf or the output of pbsnodes, and\n" +
			"writes a commented site file with each GPU label and the models that it may mean.\n" +
			"The file is site.yaml by default, or - for standard output.\n" +
			"An existing file is never replaced.",
		Example: "  sluice init\n  sluice init --slurm-conf /etc/slurm/slurm.conf --timezone America/Montreal\n" +
			"  sluice init --from-sarc config/sarc-prod.yaml",
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	conf := flags.String("slurm-conf", "", "read this `file` instead of asking the scheduler")
	fromSARC := flags.String("from-sarc", "", "take the clusters from SARC's configuration `file`")
	zone := flags.String("timezone", "", "the cluster's time `zone` (default: this machine's, if no file is read)")
	name := new(clusterName)
	flags.Var(name, "cluster", "the cluster's name in the ledger (default: the scheduler's own)")
	for _, other := range []string{"slurm-conf", "timezone", "cluster"} {
		command.MarkFlagsMutuallyExclusive("from-sarc", other)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var draft sitefile.Draft
		if *fromSARC != "" {
			draft, err = sitefile.FromSARC(*fromSARC)
		} else {
			draft, err = draftFromCluster(command.Context(), *conf, name.name, *zone)
		}
		if err != nil {
			return err
		}
		write := func(w io.Writer) error { _, err := io.WriteString(w, draft.Text); return err }
		path := cmp.Or(append(args, usualSiteFile)...)
		if path == "-" {
			return write(a.stdout)
		}
		if err := writeNewFile(path, 0o644, write); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "Wrote %s.\n", path)
		if len(draft.WithoutValue) > 0 {
			fmt.Fprintln(a.stderr, "These GPUs have no RGU value until you name them there:",
				printable(strings.Join(draft.WithoutValue, ", ")))
		}
		fmt.Fprintf(a.stderr, "Then run `sluice apply %s` and `sluice run --config %[1]s`.\n", shellescape.Quote(path))
		return nil
	}
	return command
}

func draftFromCluster(ctx context.Context, conf, name, zone string) (draft sitefile.Draft, err error) {
	if _, err := (site.Settings{Timezone: zone}).Location(); err != nil {
		return draft, usageError(err)
	}
	var found sources.Discovery
	if conf != "" {
		found, err = sources.DiscoverInFile(conf)
	} else if found, err = sources.DiscoverLocal(ctx, true); err != nil {
		err = fmt.Errorf("asking the local cluster: %w\naway from the cluster, give --slurm-conf FILE", err)
	}
	if err != nil {
		return draft, err
	}
	name, found.Timezone = cmp.Or(name, found.Name), cmp.Or(zone, found.Timezone)
	if schemas.CheckClusterName(name) != nil {
		return draft, usageError(errors.New("the configuration has no usable ClusterName; give one with --cluster"))
	}
	return sitefile.FromCluster(name, found)
}
