package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
)

// clusterName is the value of --cluster, where it names one cluster.
type clusterName struct{ name string }

func (c *clusterName) String() string { return c.name }
func (c *clusterName) Type() string   { return "name" }

func (c *clusterName) Set(name string) error {
	c.name = name
	return schemas.CheckClusterName(name)
}

// optionalCluster gives a command --cluster, whose name stays empty for all.
func optionalCluster(command *cobra.Command) *clusterName {
	cluster := new(clusterName)
	command.Flags().Var(cluster, "cluster", "only this cluster")
	return cluster
}

// requiredCluster gives a command a --cluster that it cannot do without.
func requiredCluster(command *cobra.Command) *clusterName {
	cluster := new(clusterName)
	command.Flags().Var(cluster, "cluster", "the cluster's name in the ledger (required)")
	_ = command.MarkFlagRequired("cluster") // the flag exists
	return cluster
}

// clusterZoneFlag gives a command the --timezone that clusterZone takes.
func clusterZoneFlag(command *cobra.Command) *string {
	return command.Flags().String("timezone", "", "`zone` of times without an offset (default: the cluster's)")
}

// parseInstant reads the value of a flag such as --since. An empty one is the zero time.
func parseInstant(flag, value string, zone *time.Location) (time.Time, error) {
	t, err := schemas.Date(value).In(zone)
	if err != nil {
		return t, usageError(fmt.Errorf("--%s: %w", flag, err))
	}
	return t, nil
}
