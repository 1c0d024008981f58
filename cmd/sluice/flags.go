package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/audit"
)

// clusterName is the value of --cluster, where it names one cluster.
type clusterName struct {
	name string
	// required says that the ledger's only cluster stands in for a missing flag, and implied that it has.
	required, implied bool
}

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

// requiredCluster gives a command a --cluster that may be left out only where the ledger has one cluster.
func requiredCluster(command *cobra.Command) *clusterName {
	cluster := &clusterName{required: true}
	command.Flags().Var(cluster, "cluster", "the cluster's name in the ledger (default: the only one)")
	return cluster
}

// clusterZoneFlag gives a command the --timezone that clusterZone takes.
func clusterZoneFlag(command *cobra.Command) *string {
	return command.Flags().String("timezone", "", "`zone` of times without an offset (default: the cluster's)")
}

// nonEmptyFlag gives a command a flag that refuses an empty value, so that a script's unset variable does not stand for
// the default.
func nonEmptyFlag(command *cobra.Command, name, help string) *string {
	value := new(string)
	command.Flags().Func(name, help, func(text string) error {
		if *value = strings.TrimSpace(text); *value == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	return value
}

// parseInstant reads the value of a flag such as --since. An empty one is the zero
// time, and a nil zone is UTC.
func parseInstant(flag, value string, zone *time.Location) (time.Time, error) {
	t, err := schemas.ParseTime(value, cmp.Or(zone, time.UTC), time.Now())
	if err != nil {
		return t, usageError(fmt.Errorf("--%s: %w", flag, err))
	}
	return t, nil
}

// period is --from and --to, for commands other than reports.
type period struct{ from, to, zone *string }

func periodFlags(command *cobra.Command) period {
	return period{
		from: command.Flags().String("from", "", "only from this `time` on, or from so long ago (30d)"),
		to:   command.Flags().String("to", "", "only before this `time`"),
		zone: clusterZoneFlag(command),
	}
}

func (p period) extent(ctx context.Context, a *app, cluster string) (audit.Extent, error) {
	extent := audit.Extent{Cluster: cluster, To: schemas.LatestTime}
	zone, err := a.clusterZone(ctx, cluster, *p.zone)
	if err != nil {
		return extent, err
	}
	from, fromErr := parseInstant("from", *p.from, zone)
	to, toErr := parseInstant("to", *p.to, zone)
	if extent.From = max(from.Unix(), 0); !to.IsZero() {
		extent.To = min(to.Unix(), extent.To)
	}
	if err = errors.Join(fromErr, toErr); err == nil && extent.To <= extent.From {
		err = usageError(errors.New("--to must be after --from"))
	}
	return extent, err
}
