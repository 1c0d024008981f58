package convert_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestShardsAndMPSArePartsOfAGPU(t *testing.T) {
	const (
		weights = tracked + "PartitionName=p TRESBillingWeights=CPU=1,GRES/shard=10,GRES/mps=1\n"
		two     = weights + "NodeName=n1 Gres=gpu:t4:2,shard:32\n"
		mixed   = weights + "NodeName=n1 Gres=gpu:t4:2,gpu:l40s:1,shard:t4:8(S:0),shard:l40s:16\n"
	)
	for name, c := range map[string]struct {
		conf, nodes, allocated string
		gpus, rgu, billedGPUs  float64
		notes                  string
	}{
		"shards": {two, "n1", "billing=84,cpu=4,gres/shard=8", 0.5, t4 / 2, 0.5 * 84 / 80, ""},
		"MPS": {weights + "NodeName=n1 Gres=gpu:l40s:4,mps:400", "n1", "billing=25,gres/mps=25",
			0.25, l40s / 4, 0.25, ""},
		"a typed shard": {mixed, "n1", "billing=40,gres/shard=4,gres/shard:l40s=4", 0.25, l40s / 4, 0.25, ""},
		"two nodes that are alike per GPU": {two + "NodeName=n2 Gres=gpu:t4:4,shard:64", "n[1-2]",
			"billing=80,gres/shard=8", 0.5, t4 / 2, 0.5, ""},
		"equal shards of unequal GPUs": {weights + "NodeName=n1 Gres=gpu:t4:1,gpu:l40s:1,shard:8", "n1",
			"billing=10,gres/shard=1", 0.25, unknown, 0.25, "gpu_type_unknown"},
		"no weight": {tracked + "NodeName=n1 Gres=gpu:t4:1,shard:4\nPartitionName=p TRESBillingWeights=CPU=1", "n1",
			"billing=1,cpu=1,gres/shard=1", 0.25, t4 / 4, unknown, "no_gpu_weight"},

		"shards that do not divide evenly": {weights + "NodeName=n1 Gres=gpu:t4:2,shard:7", "n1",
			"billing=10,gres/shard=1", unknown, unknown, unknown, "gpu_share_unknown"},
		"a count for each GPU": {two + "Name=shard Count=8 File=/dev/a\nName=shard Count=24 File=/dev/b", "n1",
			"billing=80,gres/shard=8", unknown, unknown, unknown, "gpu_share_unknown"},
		"no snapshot":         {"", "n1", "billing=84,gres/shard=8", unknown, unknown, unknown, "gpu_share_unknown"},
		"a node without any":  {two, "n1", "billing=8,gres/mps=8", unknown, unknown, unknown, "gpu_share_unknown"},
		"shards of two sizes": {mixed, "n1", "billing=40,gres/shard=4", unknown, unknown, unknown, "gpu_share_unknown"},
	} {
		job := hourLong(june, c.nodes, c.allocated)
		job.Requested = c.allocated
		run := newSite(t).snapshot(march, c.conf).convert(job)
		assert.Equal(t, c.gpus, orUnknown(run.GPUs), name)
		assert.InDelta(t, c.rgu, orUnknown(run.RGU), 1e-9, name)
		assert.InDelta(t, c.billedGPUs, orUnknown(run.BilledGPUs), 1e-9, name)
		assert.Equal(t, c.notes, strings.Join(codes(run.Notes), " "), name)
		assert.Nil(t, run.RequestedGPUs, "%s: a request for shards is no request for 0 GPUs", name)
	}
}

// oarNodes has so many GPUs on one host, with four cores each.
func oarNodes(since int64, gpus int) *schemas.RatesEvent {
	nodes := new(schemas.Nodes)
	for core := range 4 * gpus {
		nodes.Resources = append(nodes.Resources,
			&schemas.Resource{Id: uint32(core + 1), Properties: []*schemas.Property{
				{Name: "gpu", Value: strconv.Itoa(core/4 + 1)}, {Name: "gpu_model", Value: "T4"},
				{Name: "host", Value: "n1"},
			}})
	}
	return &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: since, Nodes: nodes}}}
}

func oarRun(resources string) *schemas.Job {
	job := hourLong(june, "n1", "")
	job.Format, job.ResourceIds = schemas.Format_FORMAT_OAR, resources
	return job
}

func TestAnOARRunHoldsAGPUByItsCores(t *testing.T) {
	testSite := newSite(t).apply(oarNodes(march, 2)).apply(oarNodes(june+day, 3))
	for resources, want := range map[string]float64{"2": 0.25, "1-4": 1, "3-8": 1.5, "9-10": 0.5} {
		run := testSite.convert(oarRun(resources))
		assert.Equal(t, want, orUnknown(run.GPUs), resources)
		assert.InDelta(t, want*t4, orUnknown(run.RGU), 1e-9, resources)
	}
	assert.Nil(t, testSite.convert(oarRun("13")).GPUs)
}

func TestAJoinedNodeHasTheGPUsOfTheFirstSnapshotThatKnowsIt(t *testing.T) {
	const old = "NodeName=n1 Gres=gpu:t4:2\n"
	testSite := newSite(t).snapshot(march, old).snapshot(june+day, old+"NodeName=n3").
		snapshot(june+9*day, old+"NodeName=n2 Gres=gpu:l40s:2").snapshot(june+20*day, "NodeName=n[1-2] Gres=gpu:l4:2")
	assert.Equal(t, "L40S", testSite.convert(hourLong(june, "n2", "gres/gpu=1")).GPUModel)
	assert.Equal(t, "L40S + T4", testSite.convert(hourLong(june, "n[1-2]", "gres/gpu=4")).GPUModel)
	assert.Empty(t, testSite.convert(hourLong(june, "n9", "gres/gpu=1")).GPUModel)
	assert.Empty(t, testSite.convert(hourLong(february, "n2", "gres/gpu=1")).GPUModel, "before the first snapshot")
}
