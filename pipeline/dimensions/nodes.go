package dimensions

import (
	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas/hostlist"
)

// installed is a node's CPUs, or its GPUs of one model.
type installed struct {
	GPUModel string  `json:"gpu_model"`
	CPUs     uint64  `json:"cpus"`
	GPUs     uint64  `json:"gpus"`
	RGU      float64 `json:"rgu"`
}

type installedOnNode struct {
	node string
	installed
}

// nodeCapacityRow is what each of some nodes had for a time.
type nodeCapacityRow struct {
	Since int64    `json:"since"`
	Until int64    `json:"until"`
	Nodes []string `json:"nodes"`
	installed
}

// nodeCapacityRows gives the capacity node by node, which is what an outage takes away.
func nodeCapacityRows(cluster *rates.Cluster) (rows []nodeCapacityRow) {
	places := map[dated[installed]]int{}
	for _, one := range whileUnchanged(cluster.Epochs(), installedOnNodes) {
		alike := dated[installed]{one.Since, one.Until, one.Row.installed}
		if _, found := places[alike]; !found {
			places[alike], rows = len(rows), append(rows, nodeCapacityRow{one.Since, one.Until, nil, alike.Row})
		}
		rows[places[alike]].Nodes = append(rows[places[alike]].Nodes, one.Row.node)
	}
	return rows
}

func installedOnNodes(epoch *rates.Epoch) (rows []installedOnNode) {
	for _, group := range epoch.Nodes.GetNodes().GetGroups() {
		if group.PoweredDown {
			continue
		}
		nodes, _ := hostlist.Expand(group.Nodes) // a malformed list is no capacity
		kinds, byKind := epoch.Census(group.Nodes), map[uint64][]installed{}
		for _, node := range nodes {
			hosts := kinds[0]
			if len(kinds) > 1 { // the site file names the GPUs of only some of the group
				hosts = epoch.Census(node)[0]
			}
			if byKind[hosts.Kind] == nil {
				byKind[hosts.Kind] = installedOnOne(epoch, hosts)
			}
			for _, part := range byKind[hosts.Kind] {
				rows = append(rows, installedOnNode{node, part})
			}
		}
	}
	return rows
}

func installedOnOne(epoch *rates.Epoch, hosts rates.Hosts) []installed {
	hosts.Count = 1
	parts := []installed{{CPUs: uint64(hosts.Group.GetCpus())}}
	for _, model := range byModel(convert.Installed(epoch, hosts)) {
		parts = append(parts, installed{GPUModel: model.GPUModel, GPUs: model.GPUs, RGU: model.RGU})
	}
	return parts
}
