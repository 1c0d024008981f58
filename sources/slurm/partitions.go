package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

func (c *Config) addPartition(p pairs) error {
	name := p["partitionname"]
	if name == "" {
		return errors.New("a partition has no name")
	}
	if strings.ContainsAny(name, " \t") {
		return fmt.Errorf("the partition's name %.80q has a space in it; is a quote misplaced?", name)
	}
	if c.partitions[name] != nil { // Slurm ignores a second one
		return nil
	}
	weights, weightsErr := parseWeights(p.first("tresbillingweights"))
	maxTime, timeErr := parseSetTime(p.first("maxtime"))
	overTime, overTimeErr := p.overTimeLimit()
	if err := cmp.Or(weightsErr, timeErr, overTimeErr); err != nil {
		return fmt.Errorf("partition %.80s: %w", name, err)
	}
	c.partitions[name] = &schemas.Partition{
		Name: name, Weights: weights, Nodes: p.first("nodes"), MaxTime: (maxTime + 59) / 60 * 60, Qos: p.first("qos"),
		OverTimeLimit: overTime,
		// Exclusive=TOPO gives whole nodes. The older ExclusiveTopo=YES does not: it only keeps other jobs away.
		Exclusive: strings.EqualFold(p.first("oversubscribe", "shared"), "EXCLUSIVE") ||
			strings.EqualFold(p["exclusive"], "NODE") || strings.EqualFold(p["exclusive"], "TOPO"),
	}
	return nil
}

// overTimeLimit returns OverTimeLimit in seconds, or nil if it is not set.
func (p pairs) overTimeLimit() (*uint32, error) {
	// scontrol puts a unit after the cluster's, which is in minutes.
	text := strings.TrimSuffix(p.first("overtimelimit"), " min")
	if text == "" || strings.EqualFold(text, "NONE") {
		return nil, nil
	}
	seconds, err := parseSetTime(text)
	if noTimeLimit(text) {
		seconds = math.MaxInt32
	}
	return new(uint32(min(seconds, math.MaxInt32))), err
}

// parseWeights reads TRESBillingWeights. A unit divides the weight.
func parseWeights(text string) ([]*schemas.Weight, error) {
	values := map[string]float64{}
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item == "" {
			continue
		}
		name, amount, _ := strings.Cut(item, "=")
		name, amount = tresName(strings.TrimSpace(name)), strings.TrimSpace(amount)
		// Slurm reads only the first letter of a unit, as in "GB".
		number := strings.TrimRightFunc(amount, func(r rune) bool { return r > '9' })
		unit, power := cutUnit(amount[len(number):min(len(number)+1, len(amount))])
		value, err := strconv.ParseFloat(number, 64)
		if err != nil || unit != "" || value < 0 || name == "" {
			return nil, fmt.Errorf("TRESBillingWeights: %.60q is not a name, '=' and a number "+
				"with an optional K, M, G, T or P", item)
		}
		if countsMiB(name) {
			power = max(power-2, 0)
		}
		values[name] = math.Ldexp(value, -10*power)
	}
	return input.SortedWeights(values), nil
}
