package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/sources/input"
)

// Slurm spreads a node's shards or MPS units evenly over its GPUs, unless gres.conf gives each GPU a count. A job's
// record does not say which GPU it shared, so this file finds the nodes on which that would matter.

const gresConf = "gres.conf"

// maxStatedCounts is above the number of GPUs in a node, and so of different counts.
const maxStatedCounts = 64

func poolsOf(group *schemas.NodeGroup) []*schemas.GpuCount {
	return slices.Concat(group.Shards, group.Mps)
}

// isUneven reports whether a GPU is stated to have some number of units that an even spread gives to none.
func isUneven(group *schemas.NodeGroup, stated []float64) bool {
	if len(stated) == 0 {
		return false
	}
	var even []float64
	for _, pool := range poolsOf(group) {
		var gpus uint32
		for _, kind := range group.Gpus {
			if pool.Type == "" || kind.Type == "" || strings.EqualFold(kind.Type, pool.Type) {
				gpus += kind.Count
			}
		}
		even = append(even, float64(pool.Count)/float64(gpus))
	}
	return len(even) > 0 && slices.ContainsFunc(stated, func(units float64) bool {
		return !slices.Contains(even, units)
	})
}

// usedOfTotal matches a GPU's entry in GresUsed=shard:l40s:1(1/4,0/4), which newer releases show with --details.
var usedOfTotal = regexp.MustCompile(`[(,]\d+/(\d+)`)

func unitsInGresUsed(text string) (units []float64) {
	for _, match := range usedOfTotal.FindAllStringSubmatch(text, maxStatedCounts) {
		total, _ := input.Digits(match[1])
		units = append(units, float64(total))
	}
	return units
}

// isGresLine tells a line of gres.conf from one of slurm.conf, which may start with NodeName too.
func isGresLine(p pairs) bool { return p.first("name", "autodetect") != "" }

// addGresLine notes the units that a line of gres.conf gives to each of the GPUs that it names.
func (c *Config) addGresLine(p pairs) error {
	c.hasGresConf = true
	if name := strings.ToLower(p["name"]); name != "shard" && name != "mps" || p["file"] == "" || p["count"] == "" {
		return nil
	}
	count, countErr := parseAmount(p["count"], false)
	gpus, filesErr := hostlist.Count(p["file"])
	nodes, nodesErr := hostlist.Expand(p["nodename"])
	if err := cmp.Or(countErr, filesErr, nodesErr, c.countHosts(len(nodes))); err != nil {
		return fmt.Errorf("the line with Name=%s: %w", p["name"], err)
	}
	if len(nodes) == 0 {
		nodes = []string{""}
	}
	for _, node := range nodes {
		known, units := c.unitsPerGPU[node], count/float64(gpus)
		if len(known) < maxStatedCounts && !slices.Contains(known, units) {
			c.unitsPerGPU[node] = append(known, units)
		}
	}
	return nil
}

// sharesGPUs reports whether any node has shards or MPS units.
func (c *Config) sharesGPUs() bool {
	for _, kind := range c.nodes {
		if len(poolsOf(kind.group)) > 0 {
			return true
		}
	}
	return false
}

// readGresConf adds the gres.conf that open finds, if there is one and it can matter.
func (c *Config) readGresConf(opts input.Options, open func(path string) (io.ReadCloser, error)) error {
	if c.hasGresConf || !c.sharesGPUs() {
		return nil
	}
	file, err := open(gresConf)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return opts.Wrap(err)
	}
	defer file.Close()
	opts.Name = gresConf
	return c.ReadConf(file, opts, open)
}
