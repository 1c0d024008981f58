package dimensions

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// capRow is one number of a policy. It covers the runs that fit each selector that is not empty.
type capRow struct {
	Policy string `json:"policy"`
	// Partitions have commas between them.
	Partitions string `json:"partitions"`
	QOS        string `json:"qos"`
	Account    string `json:"account"`
	User       string `json:"user"`

	// Per is "job", or "user" for a cap on what a user has at once.
	Per      string  `json:"per"`
	Resource string  `json:"resource"`
	GPUType  string  `json:"gpu_type"`
	Cap      float64 `json:"cap"`
}

// cappedTRES names the resources whose caps the ledger can judge.
var cappedTRES = map[string]string{
	schemas.TRESCPU: "cpus", schemas.TRESGPU: "gpus", schemas.TRESMem: "mem_mib",
	schemas.TRESNode: "nodes", schemas.TRESBilling: "billing",
}

// caps collects the caps of one policy.
type caps struct {
	policy capRow
	rows   []capRow
}

func (c *caps) add(per, resource, gpuType string, amount float64) {
	if row := c.policy; amount > 0 && resource != "" {
		row.Per, row.Resource, row.GPUType, row.Cap = per, resource, gpuType, amount
		c.rows = append(c.rows, row)
	}
}

func (c *caps) addTRES(per, list string) {
	for name, count := range schemas.EachTRES(list) {
		if label, typed := strings.CutPrefix(name, schemas.TRESTypedGPU); typed {
			c.add(per, "gpus", label, float64(count))
		} else {
			c.add(per, cappedTRES[name], "", float64(count))
		}
	}
}

func (c *caps) addNodes(per string, nodes float64, size site.NodeSize) {
	c.add(per, "cpus", "", nodes*float64(size.CPUs))
	c.add(per, "gpus", "", nodes*float64(size.GPUs))
	c.add(per, "mem_mib", "", nodes*size.MemGiB*1024)
}

func capsOf(policy capRow, limits *schemas.Limits) *caps {
	c := &caps{policy: policy}
	c.add("job", "seconds", "", float64(limits.GetMaxWall()))
	c.add("user", "running_jobs", "", float64(limits.GetMaxRunning()))
	c.add("user", "submitted_jobs", "", float64(limits.GetMaxSubmitted()))
	c.addTRES("job", limits.GetMaxTresPerJob())
	c.addTRES("user", limits.GetMaxTresPerUser())
	return c
}

func capRows(cluster *rates.Cluster) []dated[capRow] {
	rows := slices.Concat(
		whileUnchanged(cluster, func(e *rates.Epoch) inputs { return inputs{e.Weights, e.QOS} }, partitionAndQOSCaps),
		whileUnchanged(cluster, associationsOf, associationCaps))
	for _, p := range cluster.Settings.Limits {
		c := capsOf(capRow{Policy: p.Name, Partitions: strings.Join(p.Partitions, ",")},
			&schemas.Limits{MaxWall: int64(p.MaxTime.Seconds()), MaxRunning: p.MaxRunning, MaxSubmitted: p.MaxSubmitted})
		c.addNodes("job", p.NodesPerJob, p.Node)
		c.addNodes("user", p.NodesPerUser, p.Node)
		since, until := cluster.Bounds(p.Span)
		for _, row := range c.rows {
			rows = append(rows, dated[capRow]{since, until, row})
		}
	}
	return rows
}

func partitionAndQOSCaps(epoch *rates.Epoch) []capRow {
	var rows []capRow
	partitionsOf := map[string][]string{}
	for _, p := range epoch.Weights.GetWeights().GetPartitions() {
		policy := capRow{Policy: "partition " + p.Name, Partitions: p.Name}
		rows = append(rows, capsOf(policy, &schemas.Limits{MaxWall: p.MaxTime}).rows...)
		partitionsOf[p.Qos] = append(partitionsOf[p.Qos], p.Name)
	}
	for _, qos := range epoch.QOS.GetQos().GetQos() {
		// Partitions that have one QOS share its caps, whatever QOS their jobs name.
		policy := capRow{Policy: "qos " + qos.Name, Partitions: strings.Join(partitionsOf[qos.Name], ",")}
		if policy.Partitions == "" {
			policy.QOS = qos.Name
		}
		rows = append(rows, capsOf(policy, qos.Limits).rows...)
	}
	return rows
}

// associationCaps reads users' rows alone, on which sacctmgr repeats what they inherit.
func associationCaps(epoch *rates.Epoch) []capRow {
	var rows []capRow
	for _, a := range epoch.Associations.GetAssociations().GetAssociations() {
		if a.User != "" && a.Limits != nil {
			name := strings.TrimSpace("association " + a.Account + " " + a.Partition)
			policy := capRow{Policy: name, Partitions: a.Partition, Account: a.Account, User: a.User}
			rows = append(rows, capsOf(policy, a.Limits).rows...)
		}
	}
	return rows
}
