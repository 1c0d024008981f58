package rgu

import (
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Label is what is known of the GPUs of a cluster that have one label, before the site has named any.
type Label struct {
	// Name is empty for GPUs with no type.
	Name  string
	Count int
	// Nodes is a hostlist.
	Nodes string
	// GPU has an RGU of 0 if the label alone does not tell their worth.
	GPU
	// Choices are then the models that it may mean, each with the worth that one of these GPUs would have.
	Choices []GPU
}

// Survey returns the labels on some nodes, in order of name, with their worth at a time.
func (t *Table) Survey(nodes *schemas.Nodes, at int64) ([]Label, error) {
	counts, hosts := map[string]int{}, map[string][]string{}
	for _, group := range nodes.GetGroups() {
		names, err := hostlist.Expand(group.Nodes)
		if err != nil {
			return nil, err
		}
		for _, gpu := range group.Gpus {
			counts[gpu.Type] += len(names) * int(gpu.Count)
			hosts[gpu.Type] = append(hosts[gpu.Type], names...)
		}
	}
	var labels []Label
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		label := Label{Name: name, Count: counts[name], Nodes: hostlist.Compress(hosts[name])}
		label.GPU = t.ResolveLabel(name, at)
		if whole, profile := SplitMIG(name); label.RGU == 0 && whole != "" {
			for _, model := range t.Suggest(name) {
				label.Choices = append(label.Choices, GPU{Model: model, RGU: t.Resolve(profile.Of(model), at).RGU})
			}
		}
		labels = append(labels, label)
	}
	return labels, nil
}

// WithoutValue returns, in order, the models that the clusters' settings name and that have no value at a time.
func (t *Table) WithoutValue(clusters map[string]site.Cluster, at int64) []string {
	models := map[string]bool{}
	for _, cluster := range clusters {
		for _, mapping := range cluster.GPUs {
			if t.Resolve(mapping.Model, at).RGU == 0 {
				models[mapping.Model] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(models))
}
