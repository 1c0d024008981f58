package dimensions

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

type rguRow struct {
	Model  string  `json:"model"`
	RGU    float64 `json:"rgu"`
	Scale  string  `json:"scale"`
	Since  int64   `json:"since"`
	Until  int64   `json:"until"`
	Source string  `json:"source"`
}

func rguRows(table *rgu.Table) []rguRow {
	var rows []rguRow
	for _, value := range table.Values() {
		source := "catalogue"
		if value.FromSite {
			source = "site file"
		}
		rows = append(rows, rguRow{value.Model, value.RGU, table.Scale, value.Since, value.Until, source})
	}
	return rows
}

type settingsRow struct {
	Scheduler string   `json:"scheduler"`
	Timezone  string   `json:"timezone"`
	Domain    string   `json:"domain"`
	Accounts  []string `json:"accounts"`
}

func settingsRows(cluster *rates.Cluster) []settingsRow {
	if cluster.SettingsYAML == "" {
		return nil
	}
	s := cluster.Settings
	return []settingsRow{{cmp.Or(s.Scheduler, site.DefaultScheduler), s.Timezone, s.Domain, s.Accounts}}
}

type snapshotRow struct {
	Since   int64    `json:"since"`
	Origin  string   `json:"origin"`
	Source  string   `json:"source"`
	Parts   []string `json:"parts"`
	InForce bool     `json:"in_force"`
}

func snapshotRows(cluster *rates.Cluster) []snapshotRow {
	var rows []snapshotRow
	inForce := cluster.InForce()
	for _, s := range cluster.Snapshots {
		kept := len(inForce) > 0 && inForce[0] == s
		if kept {
			inForce = inForce[1:]
		}
		rows = append(rows, snapshotRow{s.Since, s.Origin.Word(), s.Source, s.Parts(), kept})
	}
	return rows
}

type weightRow struct {
	Partition string  `json:"partition"`
	TRES      string  `json:"tres"`
	Weight    float64 `json:"weight"`
	GPUModel  string  `json:"gpu_model"`
	RGU       float64 `json:"rgu"`
	Mode      string  `json:"mode"`
	Origin    string  `json:"origin"`
}

func weightRows(epoch *rates.Epoch) []weightRow {
	var rows []weightRow
	named := map[string]rgu.GPU{}
	for _, partition := range epoch.Weights.GetWeights().GetPartitions() {
		origin := epoch.Weights.Origin
		if origin == schemas.Origin_ORIGIN_INFERRED && partition.Inference == nil {
			origin = schemas.Origin_ORIGIN_FILE // carried over from the real weights
		}
		for _, weight := range partition.Weights {
			label, typed := strings.CutPrefix(weight.Tres, schemas.TRESTypedGPU)
			if _, found := named[label]; typed && !found {
				named[label] = convert.Name(epoch, rates.Hosts{}, label).GPU
			}
			rows = append(rows, weightRow{
				partition.Name, weight.Tres, weight.Value, named[label].Model, named[label].RGU,
				epoch.BillingMode(partition).Word(), origin.Word(),
			})
		}
	}
	return rows
}

type capacityRow struct {
	GPUModel string  `json:"gpu_model"`
	Nodes    uint64  `json:"nodes"`
	CPUs     uint64  `json:"cpus"`
	GPUs     uint64  `json:"gpus"`
	RGU      float64 `json:"rgu"`
}

// capacityRows gives one row for the nodes and their CPUs, then one for each model.
func capacityRows(epoch *rates.Epoch) []capacityRow {
	if epoch.Nodes == nil {
		return nil
	}
	inventory := convert.TakeInventory(epoch, epoch.Nodes.Nodes.Resources)
	rows := []capacityRow{{Nodes: uint64(inventory.Nodes), CPUs: uint64(inventory.Cores)}}
	holdings := inventory.GPUs
	for _, hosts := range epoch.AllHosts() {
		if hosts.Group.GetPoweredDown() {
			continue
		}
		rows[0].Nodes += uint64(hosts.Count)
		rows[0].CPUs += uint64(hosts.Count) * uint64(hosts.Group.GetCpus())
		holdings = append(holdings, convert.Installed(epoch, hosts)...)
	}
	return append(rows, byModel(holdings)...)
}

func byModel(holdings []convert.Holding) (rows []capacityRow) {
	for _, holding := range holdings {
		i := slices.IndexFunc(rows, func(r capacityRow) bool { return r.GPUModel == holding.Model })
		if i < 0 {
			i, rows = len(rows), append(rows, capacityRow{GPUModel: holding.Model})
		}
		rows[i].GPUs += uint64(holding.Count)
		rows[i].RGU += float64(holding.Count) * holding.RGU
	}
	return rows
}
