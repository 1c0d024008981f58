package pbs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

const nodesCommand = "pbsnodes -av -F json"

var serverKey = regexp.MustCompile(`"pbs_server"\s*:\s*"([^"]+)"`)

// serverIn returns the server's name in an answer of pbsnodes, or "".
func serverIn(text string) string {
	if match := serverKey.FindStringSubmatch(text[:min(len(text), input.MaxBannerBytes)]); match != nil {
		return shortName(match[1])
	}
	return ""
}

func isNodes(_, rest string) bool {
	return input.IsJSON(rest) && strings.Contains(rest[:min(len(rest), input.MaxBannerBytes)], `"resources_available"`)
}

func askNodes(ctx context.Context, cluster *shell.Shell) (string, error) {
	words := strings.Fields(nodesCommand)
	output, err := cluster.Output(ctx, shell.Command{Name: words[0], Args: words[1:]})
	if err == nil && serverIn(input.Alias(output)) == "" {
		err = fmt.Errorf("%s: the answer names no server: %s", nodesCommand, shell.Excerpt(string(output)))
	}
	return input.Alias(output), err
}

func inventory(ctx context.Context, cluster *shell.Shell, names site.GPUConsumable) (*schemas.Snapshot, error) {
	text, err := askNodes(ctx, cluster)
	if err != nil {
		return nil, err
	}
	return ReadNodes(strings.NewReader(text), input.Options{Name: nodesCommand, GPUConsumable: names})
}

// host is the sum of a host's vnodes.
type host struct {
	cpus, memBytes uint64
	// gpus are counted by their label.
	gpus map[string]uint64
	// exclusive says that some vnode's `sharing` gives a job all of the vnode or of the host.
	exclusive bool
}

type nodesReader struct {
	input.JSON
	names site.GPUConsumable
	hosts map[string]*host
	// hinted is a resource that may count GPUs, on a vnode that has none under the site's name for them.
	hinted  string
	hasGPUs bool
}

// ReadNodes reads pbsnodes -av -F json as a snapshot of the hosts.
func ReadNodes(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	n := nodesReader{names: opts.GPUConsumable, hosts: map[string]*host{}}
	n.Scanner = input.NewScanner(r)
	err := n.SkipBanner()
	if err == nil {
		err = n.Each(func(key string) error {
			if key == "nodes" {
				return n.Each(n.readVnode)
			}
			_, err := n.Decode(n.Skip)
			return err
		})
	}
	switch {
	case err != nil:
	case len(n.hosts) == 0:
		err = errors.New("no nodes")
	case n.hinted != "" && !n.hasGPUs:
		err = fmt.Errorf("the nodes have no GPUs under the expected name, but have the resource %.64q; give the "+
			"cluster `gpu_consumable: {name: %.64[1]s}` in the site file, or the name that does count GPUs", n.hinted)
	}
	if err != nil {
		return nil, opts.Wrap(fmt.Errorf("as the output of %s: %w", nodesCommand, err))
	}
	return &schemas.Snapshot{Source: opts.Name, Nodes: &schemas.Nodes{Groups: n.groups()}}, nil
}

var exclusiveSharing = regexp.MustCompile(`^(default|force)_excl`)

func (n *nodesReader) readVnode(name string) error {
	var available map[string]string
	var exclusive bool
	record, err := n.Decode(func() {
		available = map[string]string{}
		n.Object(func(member string) {
			switch member {
			case "resources_available":
				n.Object(func(key string) { available[strings.Clone(key)] = strings.Clone(n.String()) })
			case "sharing":
				exclusive = exclusiveSharing.MatchString(n.String())
			default:
				n.Skip()
			}
		})
	})
	if err != nil || n.Fault != nil {
		return cmp.Or(err, input.AtLine(record.Line, n.Fault))
	}
	name, _, _ = strings.Cut(strings.ToValidUTF8(cmp.Or(available["host"], name), "?"), "[")
	if name = shortName(name); name == "" || strings.ContainsAny(name, ", \t\r\n]") {
		return input.AtLine(record.Line, fmt.Errorf("%.64q is not a host's name", name))
	}
	if n.hosts[name] == nil {
		if len(n.hosts) == hostlist.MaxHosts {
			return fmt.Errorf("more than %d hosts", hostlist.MaxHosts)
		}
		n.hosts[name] = &host{gpus: map[string]uint64{}}
	}
	n.hosts[name].exclusive = n.hosts[name].exclusive || exclusive
	n.add(n.hosts[name], available)
	return nil
}

// add counts a vnode. A value such as @other, with which a vnode shares another's resource, is no number.
func (n *nodesReader) add(h *host, available map[string]string) {
	var gpus int64
	var label, other string
	for _, name := range slices.Sorted(maps.Keys(available)) {
		value := available[name]
		switch count, _ := input.Whole(value); {
		case name == "ncpus":
			h.cpus += uint64(min(count, math.MaxInt32))
		case name == "mem":
			if bytes, ok := parseSize(value); ok {
				h.memBytes += bytes
			}
		case n.names.Counts(name):
			gpus = max(gpus, min(count, math.MaxInt32))
		case n.names.NamesModel(name):
			// Of several names, as in "a100,a100_80gb", the longest says the most.
			labels := strings.Split(label+","+value, ",")
			label = slices.MaxFunc(labels, func(a, b string) int { return len(a) - len(b) })
		case count > 0 && n.names.Name == "" && schemas.HintsAtGPUs(name):
			n.hinted = name
		case count > 0 && n.names.Name == "" && !slices.Contains(builtIn, name):
			other = name
		}
	}
	if label != "" { // a vnode that names a model has GPUs, whatever their resource is called
		n.hinted = cmp.Or(n.hinted, other)
	}
	if gpus > 0 {
		h.gpus[strings.ToValidUTF8(label, "?")] += uint64(gpus)
		n.hasGPUs = true
	}
}

// groups puts the hosts that are alike together.
func (n *nodesReader) groups() (groups []*schemas.NodeGroup) {
	byKind, members := map[string]*schemas.NodeGroup{}, map[*schemas.NodeGroup][]string{}
	for _, name := range slices.Sorted(maps.Keys(n.hosts)) {
		h := n.hosts[name]
		kind := fmt.Sprint(*h)
		if byKind[kind] == nil {
			group := &schemas.NodeGroup{
				Cpus: uint32(h.cpus), MemMib: h.memBytes >> 20, GpusTracked: len(h.gpus) > 0, Exclusive: h.exclusive,
			}
			for _, label := range slices.Sorted(maps.Keys(h.gpus)) {
				group.Gpus = append(group.Gpus, &schemas.GpuCount{Type: label, Count: uint32(h.gpus[label])})
			}
			byKind[kind], groups = group, append(groups, group)
		}
		members[byKind[kind]] = append(members[byKind[kind]], name)
	}
	for group, names := range members {
		group.Nodes = hostlist.Compress(names)
	}
	return groups
}
