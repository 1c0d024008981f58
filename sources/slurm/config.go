package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
)

// pairs are the settings of a node, a partition or the cluster, by lower-case key.
type pairs map[string]string

// first returns the value of the first of some synonyms that is set.
func (p pairs) first(keys ...string) string {
	for _, key := range keys {
		if value := p[key]; value != "" && value != "(null)" && value != "N/A" {
			return value
		}
	}
	return ""
}

// count returns a whole number, or otherwise if none of the keys is set.
func (p pairs) count(otherwise int64, keys ...string) (int64, error) {
	text := p.first(keys...)
	if text == "" {
		return otherwise, nil
	}
	n, ok := input.Digits(text)
	if !ok || n > math.MaxInt32 {
		return 0, fmt.Errorf("%s=%.40s: %w", keys[0], text, errNotNumber)
	}
	return n, nil
}

// Config gathers a configuration from several files or commands. The zero
// value is empty.
type Config struct {
	cluster pairs
	// whole says that cluster is all of the configuration, so defaults hold.
	whole bool
	// fromScontrol says that the cluster's settings are those that scontrol shows.
	fromScontrol bool
	// partial says that an Include could not be followed.
	partial    bool
	nodes      map[string]*nodeKind
	sets       map[string]pairs
	partitions map[string]*schemas.Partition
	// unitsPerGPU has the numbers of shards or MPS units that single GPUs are stated to have, by node. Those that
	// hold for every node are under "".
	unitsPerGPU map[string][]float64
	// hasGresConf says that gres.conf has been read.
	hasGresConf bool
	// expanded counts the names that hostlists have given.
	expanded int
	// The state of slurm.conf's DEFAULT and Include lines.
	nodeDefaults, partitionDefaults pairs
	includes, includedBytes         int
}

func (c *Config) init() {
	if c.cluster == nil {
		c.unitsPerGPU = map[string][]float64{}
		c.cluster, c.nodeDefaults, c.partitionDefaults = pairs{}, pairs{}, pairs{}
		c.nodes, c.sets, c.partitions = map[string]*nodeKind{}, map[string]pairs{}, map[string]*schemas.Partition{}
	}
}

// maxExpandedHosts bounds the work on one configuration. It allows 400
// partitions, all different, of 20,000 nodes each.
const maxExpandedHosts = 8 * hostlist.MaxHosts

// countHosts adds to the names that hostlists have given, and returns an error past the limits.
func (c *Config) countHosts(hosts int) error {
	if c.expanded += hosts; c.expanded > maxExpandedHosts || len(c.nodes) > hostlist.MaxHosts {
		return fmt.Errorf("more than %d nodes, or hostlists that expand to more than %d names",
			hostlist.MaxHosts, maxExpandedHosts)
	}
	return nil
}

// upperWords splits a list of flags at its commas.
func upperWords(list string) []string {
	return strings.Split(strings.ToUpper(strings.ReplaceAll(list, " ", "")), ",")
}

func noTimeLimit(text string) bool { return unlimited(text) || text == "-1" }

// parseSetTime reads a time as people set it in Slurm: minutes, m:s, h:m:s, d-h,
// d-h:m or d-h:m:s. It returns seconds, and 0 for no limit.
func parseSetTime(text string) (int64, error) {
	if noTimeLimit(text) {
		return 0, nil
	}
	parts := strings.Split(strings.Replace(text, "-", ":", 1), ":")
	units := []int64{60, 1}
	if strings.Contains(text, "-") {
		units = []int64{86400, 3600, 60, 1}
	} else if len(parts) > 2 {
		units = []int64{3600, 60, 1}
	}
	seconds := int64(0)
	for i, part := range parts {
		n, ok := input.Digits(part)
		if !ok || i >= len(units) || n > math.MaxInt32 {
			return 0, fmt.Errorf("%.40q is not a time such as 90 or 7-00:00:00", text)
		}
		seconds += n * units[i]
	}
	return seconds, nil
}

// Snapshot returns what has been read, in canonical form. Parts that the input
// said nothing of are nil.
func (c *Config) Snapshot() (*schemas.Snapshot, error) {
	snapshot := &schemas.Snapshot{}
	if len(c.nodes) > 0 {
		snapshot.Nodes = &schemas.Nodes{Groups: c.nodeGroups()}
	}
	resolved := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(c.partitions)) {
		partition := c.partitions[name]
		if _, known := resolved[partition.Nodes]; !known {
			names, err := c.resolve(partition.Nodes, true)
			if err != nil {
				return nil, fmt.Errorf("partition %.80s: %w", name, err)
			}
			resolved[partition.Nodes] = hostlist.Compress(names)
		}
		partition.Nodes = resolved[partition.Nodes]
		partition.Exclusive = partition.Exclusive || strings.EqualFold(c.cluster["selecttype"], "select/linear")
		if snapshot.Weights == nil {
			snapshot.Weights = &schemas.Weights{}
		}
		snapshot.Weights.Partitions = append(snapshot.Weights.Partitions, partition)
	}
	var err error
	if _, stated := c.cluster["priorityflags"]; c.whole && (!c.partial || stated) {
		snapshot.Flags, err = c.flags()
	}
	return snapshot, err
}

// resolve returns the names in a list that may have ALL, feature{...} and, if
// withSets, node sets.
func (c *Config) resolve(list string, withSets bool) ([]string, error) {
	items, err := hostlist.Expand(list)
	if err = cmp.Or(err, c.countHosts(len(items))); err != nil {
		return nil, err
	}
	var names []string
	for _, item := range items {
		var found []string
		if set, isSet := c.sets[item]; isSet && withSets {
			found, err = c.resolve(set["nodes"], false)
			if feature := set.first("features"); err == nil && feature != "" {
				names = append(names, c.nodesWith(feature)...)
			}
		} else if feature, isFeature := strings.CutPrefix(item, "feature{"); isFeature {
			found = c.nodesWith(strings.TrimSuffix(feature, "}"))
		} else if strings.EqualFold(item, "ALL") {
			found = c.nodesWith("")
		} else {
			found = []string{item}
		}
		if err = cmp.Or(err, c.countHosts(0)); err != nil {
			return nil, err
		}
		names = append(names, found...)
	}
	return names, nil
}

// nodesWith returns the nodes that have a feature, or all for "".
func (c *Config) nodesWith(feature string) (names []string) {
	c.expanded += len(c.nodes) / 16
	for name, kind := range c.nodes {
		if feature == "" || slices.Contains(kind.features, feature) {
			names = append(names, name)
		}
	}
	c.expanded += len(names)
	return names
}

func (c *Config) flags() (*schemas.Flags, error) {
	words := upperWords(c.cluster["priorityflags"])
	flags := &schemas.Flags{BillingMode: schemas.BillingMode_BILLING_MODE_SUM}
	flags.DepthOblivious = slices.Contains(words, "DEPTH_OBLIVIOUS")
	flags.NoFairTree = flags.DepthOblivious || slices.Contains(words, "NO_FAIR_TREE")
	if slices.Contains(words, "MAX_TRES_GRES") {
		flags.BillingMode = schemas.BillingMode_BILLING_MODE_MAX_TRES_GRES
	} else if slices.Contains(words, "MAX_TRES") {
		flags.BillingMode = schemas.BillingMode_BILLING_MODE_MAX_TRES
	}
	flags.BasicPriority = strings.EqualFold(c.cluster["prioritytype"], "priority/basic")
	// Under priority/basic scontrol leaves out PriorityFlags, although they still decide the billing.
	if _, stated := c.cluster["priorityflags"]; flags.BasicPriority && c.fromScontrol && !stated {
		flags.BillingMode = schemas.BillingMode_BILLING_MODE_UNKNOWN
	}
	overTime, overTimeErr := c.cluster.overTimeLimit()
	if overTime != nil {
		flags.OverTimeLimit = *overTime
	}
	flags.TracksGpus = hasGPU(strings.ReplaceAll(strings.ToLower(c.cluster["accountingstoragetres"]), ",", "=,"))
	if period := strings.ToUpper(c.cluster.first("priorityusageresetperiod")); period != "NONE" {
		flags.UsageResetPeriod = period
	}
	dampening, dampeningErr := c.cluster.count(1, "fairsharedampeningfactor")
	halfLife, halfLifeErr := parseSetTime(cmp.Or(c.cluster.first("prioritydecayhalflife"), "7-0"))
	period, periodErr := parseSetTime(cmp.Or(c.cluster.first("prioritycalcperiod"), "5"))
	flags.DampeningFactor, flags.HalfLife, flags.CalcPeriod = float64(dampening), halfLife, period
	return flags, cmp.Or(dampeningErr, halfLifeErr, periodErr, overTimeErr)
}

// errNoConfig says that an input has nothing that a snapshot holds.
var errNoConfig = errors.New("no partitions, no nodes and no whole configuration")

// snapshotOf returns the snapshot of one input.
func snapshotOf(opts input.Options, read func(*Config) error) (*schemas.Snapshot, error) {
	var config Config
	if err := read(&config); err != nil {
		return nil, err
	}
	snapshot, err := config.Snapshot()
	if err == nil && snapshot.SizeVT() == 0 {
		err = errNoConfig
	}
	if err != nil {
		return nil, opts.Wrap(err)
	}
	snapshot.Source = opts.Name
	return snapshot, nil
}
