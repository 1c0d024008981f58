package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/sitefile"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/sarc"
	"github.com/sluice-hpc/sluice/sources/slurm"
)

func init() { register(groupLoad, initCommand) }

func initCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "init [SITE.yaml]",
		Short: "Write a first site file",
		Long: "Init asks the local Slurm, or reads a slurm.conf, and writes a commented site file with each GPU label\n" +
			"and the models that it may mean. The file is site.yaml by default, or - for standard output.\n" +
			"An existing file is never replaced.",
		Example: "  sluice init\n  sluice init --slurm-conf /etc/slurm/slurm.conf --timezone America/Montreal\n" +
			"  sluice init --from-sarc config/sarc-prod.yaml",
		Args: cobra.MaximumNArgs(1),
	}
	flags := command.Flags()
	conf := flags.String("slurm-conf", "", "read this `file` instead of asking scontrol")
	fromSARC := flags.String("from-sarc", "", "take the clusters from SARC's configuration `file`")
	zone := flags.String("timezone", "", "the cluster's time `zone` (default: this machine's, if Slurm is asked)")
	name := new(clusterName)
	flags.Var(name, "cluster", "the cluster's name in the ledger (default: Slurm's ClusterName)")
	for _, other := range []string{"slurm-conf", "timezone", "cluster"} {
		command.MarkFlagsMutuallyExclusive("from-sarc", other)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		var draft sitefile.Draft
		if *fromSARC != "" {
			draft, err = draftFromSARC(*fromSARC)
		} else {
			draft, err = draftFromSlurm(command.Context(), *conf, name.name, *zone)
		}
		if err != nil {
			return err
		}
		write := func(w io.Writer) error { _, err := io.WriteString(w, draft.Text); return err }
		path := cmp.Or(append(args, "site.yaml")...)
		if path == "-" {
			return write(a.stdout)
		}
		if err := writeNewFile(path, 0o644, write); err != nil {
			return err
		}
		fmt.Fprintf(a.stderr, "Wrote %s.\n", path)
		if len(draft.Unsettled) > 0 {
			fmt.Fprintln(a.stderr, "These GPUs have no RGU value until you settle them there:", printable(strings.Join(draft.Unsettled, ", ")))
		}
		fmt.Fprintf(a.stderr, "Then: sluice apply %s && sluice run --config %[1]s\n", path)
		return nil
	}
	return command
}

func draftFromSARC(path string) (sitefile.Draft, error) {
	file, err := os.Open(path)
	if err != nil {
		return sitefile.Draft{}, err
	}
	defer file.Close()
	siteFile, err := sarc.SiteFromConfig(file)
	if err != nil {
		return sitefile.Draft{}, fmt.Errorf("%s: %w", path, err)
	}
	return sitefile.FromSite(siteFile)
}

func draftFromSlurm(ctx context.Context, conf, name, zone string) (draft sitefile.Draft, err error) {
	if _, err := (site.Settings{Timezone: zone}).Location(); err != nil {
		return draft, usageError(err)
	}
	var cluster sitefile.Cluster
	if conf != "" {
		cluster, err = sitefile.ReadConf(conf)
	} else if cluster, err = askLocalSlurm(ctx); err != nil {
		err = fmt.Errorf("asking the local Slurm: %w\naway from the cluster, give --slurm-conf FILE", err)
	}
	if err != nil {
		return draft, err
	}
	cluster.Name, cluster.Timezone = cmp.Or(name, cluster.Name), cmp.Or(zone, cluster.Timezone)
	if schemas.CheckClusterName(cluster.Name) != nil {
		return draft, usageError(errors.New("the configuration has no usable ClusterName; give one with --cluster"))
	}
	return sitefile.FromCluster(cluster)
}

func askLocalSlurm(ctx context.Context) (sitefile.Cluster, error) {
	controller := slurm.NewController("", site.Access{})
	name, err := controller.ClusterName(ctx)
	if err != nil {
		return sitefile.Cluster{}, err
	}
	inventory, err := controller.Inventory(ctx)
	if inventory.Nodes != nil {
		err = nil // the rest of the inventory is not needed
	}
	return sitefile.Cluster{Name: strings.ReplaceAll(name, ".", "-"), Timezone: localZoneName(), Nodes: inventory.Nodes}, err
}
