package convert_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	t4   = 1.3223640661938536
	l40s = 10.35952718676123
	v100 = 2.2490780141843976
	h100 = 12.168321513002363

	tracked = "ClusterName=c\nSlurmctldHost=h\nAccountingStorageTRES=gres/gpu\n"
	maxTRES = tracked + "PriorityFlags=MAX_TRES\n"
	both    = "PartitionName=p TRESBillingWeights=CPU=222.22,Mem=47.62G," +
		"GRES/gpu=2200,GRES/gpu:a100=4000,GRES/gpu:a100_3g.20gb=2000\n"
	a100 = "gpus: [{type: a100, model: A100-SXM4-40GB}]"
)

func TestPrices(t *testing.T) {
	for name, c := range map[string]struct {
		settings, conf, nodes, allocated string
		gpus, rgu, billedGPUs            float64
		model, notes                     string
	}{
		"no GPUs": {
			"", "", "n1", "billing=4,cpu=4",
			0, 0, 0, "", "",
		},
		"only a typed name": {
			"", "", "n1", "cpu=2,gres/gpu:t4=3,node=1",
			3, 3 * t4, unknown, "T4", "no_billing",
		},
		"typed and untyped": {
			"", "", "n1", "billing=1,gres/gpu=2,gres/gpu:t4=2",
			2, 2 * t4, unknown, "T4", "no_rates",
		},
		"several types": {
			"", "", "n1", "gres/gpu:l40s=2,gres/gpu:t4=1",
			3, t4 + 2*l40s, unknown, "L40S + T4", "no_billing",
		},
		"not GPUs": {
			"", "", "n1", "gres/gpumem=9,gres/gpuutil=9",
			0, 0, 0, "", "",
		},
		"an ambiguous label": {
			"billing_is_gpu: true", "", "n1", "billing=1,gres/gpu:a100=2",
			2, unknown, 2, "", "gpu_model_unknown",
		},
		"a model with no value": {
			"gpus: [{type: gh, model: X9000}]", "", "n1", "gres/gpu:gh=1",
			1, unknown, unknown, "X9000", "no_billing no_rgu",
		},
		"no weight for the GPU": {
			"", "PartitionName=p TRESBillingWeights=CPU=1", "n1", "billing=9000,cpu=9000,gres/gpu:A100-SXM4-40GB=1",
			1, 4, unknown, "A100-SXM4-40GB", "no_gpu_weight",
		},
		"another partition's weights": {
			"", "PartitionName=q TRESBillingWeights=GRES/gpu=1", "n1", "billing=1,gres/gpu:t4=1",
			1, t4, unknown, "T4", "no_rates",
		},

		"both weights, summed": {
			a100, tracked + both, "n1", "billing=7850,cpu=4,gres/gpu=1,gres/gpu:a100=1,mem=16384",
			1, 4, 7850.0 / 6200, "A100-SXM4-40GB", "",
		},
		"both weights, the larger": {
			a100, maxTRES + both, "n1", "billing=4000,cpu=4,gres/gpu=1,gres/gpu:a100=1,mem=16384",
			1, 4, 1, "A100-SXM4-40GB", "",
		},
		"both weights, GPUs added": {
			a100, tracked + "PriorityFlags=MAX_TRES_GRES\n" + both,
			"n1", "billing=7088,cpu=4,gres/gpu=1,gres/gpu:a100=1,mem=16384",
			1, 4, 7088.0 / 6200, "A100-SXM4-40GB", "",
		},
		"no flags: the mode that fits": {
			a100, both, "n1", "billing=7850,cpu=4,gres/gpu=1,gres/gpu:a100=1,mem=16384",
			1, 4, 7850.0 / 6200, "A100-SXM4-40GB", "",
		},
		"no flags: no mode fits": {
			a100, both, "n1", "billing=5000,cpu=4,gres/gpu=1,gres/gpu:a100=1",
			1, 4, unknown, "A100-SXM4-40GB", "billing_mode_unknown billing_mismatch",
		},
		"a GPU and an instance": {
			a100, maxTRES + both, "n1", "billing=4400,cpu=2,gres/gpu=2,gres/gpu:a100=1,gres/gpu:a100_3g.20gb=1",
			2, 6, 2, "A100-SXM4-40GB + A100-SXM4-40GB : 3g.20gb", "",
		},
		"a CSV by model": {
			"gpus: [{type: v100, model: V100-SXM2-16GB}]", "gpu_type,billing\nV100-SXM2-16GB,2200\n",
			"n1", "billing=8888,cpu=40,gres/gpu:v100=1",
			1, v100, 4.04, "V100-SXM2-16GB", "",
		},
		"a label of the same model has no weight": {
			"gpus: [{type: a100, model: A100-SXM4-40GB}, {type: big, model: A100-SXM4-40GB}]",
			maxTRES + "PartitionName=p TRESBillingWeights=CPU=1,GRES/gpu:a100=4000",
			"n1", "billing=4,cpu=4,gres/gpu:big=1",
			1, 4, unknown, "A100-SXM4-40GB", "no_gpu_weight",
		},

		"the type of its nodes": {
			"", "NodeName=n[1-2] Gres=gpu:t4:4", "n[1-2]", "gres/gpu=3",
			3, 3 * t4, unknown, "T4", "no_billing",
		},
		"nodes of two types": {
			"", "NodeName=n1 Gres=gpu:t4:2\nNodeName=n2 Gres=gpu:l40s:2", "n[1-2]", "gres/gpu=3",
			3, unknown, unknown, "", "no_billing gpu_type_unknown",
		},
		"all of two types": {
			"", "NodeName=n1 Gres=gpu:t4:2\nNodeName=n2 Gres=gpu:l40s:2", "n[1-2]", "gres/gpu=4",
			4, 2*t4 + 2*l40s, unknown, "L40S + T4", "no_billing",
		},
		"a node that no snapshot has": {
			"", "NodeName=n1 Gres=gpu:t4:2", "n[1-2]", "gres/gpu=2",
			2, unknown, unknown, "", "no_billing gpu_type_unknown",
		},
		"partly typed": {
			"", "NodeName=n1 Gres=gpu:t4:2,gpu:l40s:2", "n1", "gres/gpu=3,gres/gpu:t4=2",
			3, 2*t4 + l40s, unknown, "L40S + T4", "no_billing",
		},
		"booked under another type": {
			"", "NodeName=n1 Gres=gpu:l40s:2", "n1", "gres/gpu:t4=1",
			1, l40s, unknown, "L40S", "no_billing",
		},
		"a node range outranks the cluster": {
			"gpus: [{type: x, nodes: 'n[1-4]', model: L40S}, {type: x, model: T4}]", "", "n3", "gres/gpu:x=1",
			1, l40s, unknown, "L40S", "no_billing",
		},
		"one label, two models": {
			"gpus: [{type: x, nodes: 'n[1-4]', model: L40S}, {type: x, model: T4}]", "", "n[4-5]", "gres/gpu:x=3",
			3, unknown, unknown, "", "no_billing gpu_model_unknown",
		},
		"a mapping that has ended": {
			"gpus: [{type: x, model: T4, until: 2024-04-01}, {type: x, model: L40S, since: 2024-04-01}]", "",
			"n1", "gres/gpu:x=1",
			1, l40s, unknown, "L40S", "no_billing",
		},
		"a default leaves other labels alone": {
			"gpus: [{model: V100-SXM2-16GB}]", "", "n1", "gres/gpu=2,gres/gpu:t4=1,gres/gpu:v100=1",
			2, t4 + v100, unknown, "T4 + V100-SXM2-16GB", "no_billing",
		},

		"part of an untracked node": {
			"", "NodeName=n1 CPUs=8 Gres=gpu:t4:2", "n1", "cpu=4,node=1",
			unknown, unknown, unknown, "", "gpu_count_unknown",
		},
		"all of an untracked node": {
			"", "NodeName=n1 CPUs=8 Gres=gpu:t4:2", "n1", "cpu=8,node=1",
			2, 2 * t4, unknown, "T4", "no_billing",
		},
		"all CPUs of a tracked node": {
			"", tracked + "NodeName=n1 CPUs=8 Gres=gpu:t4:2", "n1", "cpu=8,node=1",
			0, 0, 0, "", "",
		},
		"whole nodes with no GRES": {
			"gpus: [{nodes: 'n[1-9]', model: H100-SXM5-80GB, per_node: 4}]", tracked + "NodeName=n[1-9] CPUs=96",
			"n[1-2]", "cpu=192,node=2",
			8, 8 * h100, unknown, "H100-SXM5-80GB", "no_billing",
		},
		"an exclusive partition": {
			"gpus: [{nodes: 'n[1-9]', model: H100-SXM5-80GB, per_node: 4}]", "PartitionName=p OverSubscribe=EXCLUSIVE",
			"n1", "billing=96,cpu=96,node=1",
			4, 4 * h100, unknown, "H100-SXM5-80GB", "no_gpu_weight",
		},
		"nodes of no known size": {
			"gpus: [{nodes: 'n[1-9]', model: T4, per_node: 4}]", "", "n1", "cpu=96,node=1",
			unknown, unknown, unknown, "", "gpu_count_unknown node_size_unknown",
		},
	} {
		t.Run(name, func(t *testing.T) {
			run := newSite(t).settings(c.settings).snapshot(march, c.conf).convert(hourLong(june, c.nodes, c.allocated))
			assert.Equal(t, c.gpus, orUnknown(run.GPUs))
			assert.InDelta(t, c.rgu, orUnknown(run.RGU), 1e-9)
			assert.InDelta(t, c.billedGPUs, orUnknown(run.BilledGPUs), 1e-9)
			assert.Equal(t, c.model, run.GPUModel)
			assert.Equal(t, c.notes, strings.Join(codes(run.Notes), " "))
			if c.rgu > 0 && c.billedGPUs > 0 {
				assert.InDelta(t, c.billedGPUs*c.rgu/c.gpus, orUnknown(run.BilledRGU), 1e-9)
			} else {
				assert.Equal(t, min(c.rgu, c.billedGPUs), orUnknown(run.BilledRGU))
			}
		})
	}
}

func TestWeightsAreThoseAtTheStart(t *testing.T) {
	weights := func(gpu string) string { return "PartitionName=p TRESBillingWeights=GRES/gpu=" + gpu }
	testSite := newSite(t).snapshot(june, weights("50")).snapshot(march, weights("100")).snapshot(june+1,
		"NodeName=n1 Gres=gpu:t4:1")
	for start, want := range map[int64]float64{
		february: unknown, march - 1: unknown, march: 1, june - 1: 1, june: 2, june + 9: 2,
	} {
		assert.Equal(t, want, orUnknown(testSite.convert(hourLong(start, "n1",
			"billing=100,gres/gpu:t4=1")).BilledGPUs), "start %d", start)
	}
}

func TestARunIsPricedByWeightsThatTheScraperSawLate(t *testing.T) {
	scraped := func(since, previousSeen int64, gpu float64) *schemas.RatesEvent {
		return &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{
			Since: since, PreviousSeen: previousSeen, Origin: schemas.Origin_ORIGIN_SCRAPE,
			Weights: &schemas.Weights{Partitions: []*schemas.Partition{
				{Name: "p", Weights: []*schemas.Weight{{Tres: "gres/gpu", Value: gpu}}},
			}},
		}}}
	}
	testSite := newSite(t).apply(scraped(march, 0, 100)).snapshot(june-30, "NodeName=n1 Gres=gpu:t4:1")
	testSite.apply(scraped(june, june-60, 300))
	assert.Equal(t, int64(june-60), testSite.book.Repricings[len(testSite.book.Repricings)-1].From)
	for _, c := range []struct {
		start    int64
		billing  string
		billed   float64
		mismatch bool
	}{
		{june - 60, "300", 1, false}, {june - 1, "300", 1, false}, {june - 1, "100", 1, false},
		{june - 61, "300", 3, true}, {june - 1, "200", 2, true},
	} {
		job := hourLong(c.start, "n1", "billing="+c.billing+",gres/gpu=1")
		run := testSite.convert(job)
		assert.Equal(t, c.billed, orUnknown(run.BilledGPUs), "%v", c)
		assert.Equal(t, c.mismatch, run.Notes&schemas.NoteBillingMismatch != 0, "%v", c)
		assert.Equal(t, run.Figures, convert.New(testSite.book).Explain("c", job).Figures, "%v", c)
	}
}

func TestAFragmentLeavesTheFlagsAlone(t *testing.T) {
	run := newSite(t).snapshot(february, maxTRES).snapshot(march,
		both).convert(hourLong(june, "n1", "billing=7850,cpu=4,gres/gpu=1,gres/gpu:a100=1,mem=16384"))
	assert.Equal(t, 4000.0, orUnknown(run.ExpectedBilling))
	assert.Equal(t, "gpu", run.BilledBy)
}

func TestTheAuditKeepsWhatTruncationTookOff(t *testing.T) {
	testSite := newSite(t).snapshot(march, maxTRES+"PartitionName=p TRESBillingWeights=CPU=1,Mem=0.25G")
	assert.EqualValues(t, 0.75, testSite.convert(hourLong(june, "n1", "billing=3,cpu=2,mem=15360")).BillingFraction)
	assert.Zero(t, testSite.convert(hourLong(june, "n1", "billing=2,cpu=2,mem=15360")).BillingFraction)
}

func TestARequestIsNotAnAllocation(t *testing.T) {
	job := hourLong(june, "n1", "cpu=48,gres/gpu=4")
	job.Requested = "cpu=1"
	run := newSite(t).convert(job)
	assert.Equal(t, []float64{4, 0}, []float64{orUnknown(run.GPUs), orUnknown(run.RequestedGPUs)})

	job = hourLong(june, "n1", "billing=2,cpu=2")
	job.GpusUnlisted = true
	assert.Nil(t, newSite(t).convert(job).GPUs)
}

func TestScalingIsTheMeanOverTheNodes(t *testing.T) {
	testSite := newSite(t).settings("scaling: [{factor: 2, since: 2024-03-01}, {factor: 5, nodes: 'n[1-2]'}]")
	assert.Equal(t, 4.0, testSite.convert(hourLong(june, "n[1-3]", "cpu=3")).Scaling)
	assert.Equal(t, 1.0, testSite.convert(hourLong(february, "n3", "cpu=1")).Scaling)
}
