package convert_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestWhatAnHourCosts(t *testing.T) {
	const april = 1743480000 // midnight of 1 April 2025 in Montreal
	held := func(model string, gpus, rgu *float64) *schemas.Figures {
		return &schemas.Figures{
			CPUs: new(uint32(8)), Billing: new(uint64(30)), GPUModel: model, GPUs: gpus, RGU: rgu, BilledRGU: rgu,
		}
	}
	twoA100, noGPU := held("A100-SXM4-40GB", new(2.), new(8.)), held("", new(0.), new(0.))
	unknownModel, slice := held("", new(1.), nil), held("A100-SXM4-40GB : 3g.20gb", new(1.), new(2.))
	mixed := held("A100-SXM4-40GB + T4", new(4.), new(7.9))
	mixed.GPUParts = `{"models": ["A100-SXM4-40GB", "T4"], "gpus": [1, 3], "rgu": [4, 3.9]}`
	const dated = "{per: rgu_hour, amount: 0.10}, {per: rgu_hour, amount: 0.12, since: 2025-04-01}"
	const byModel = "{per: gpu_hour, amount: 0.5}, {per: gpu_hour, amount: 2, gpu_model: a100}"
	for _, c := range []struct {
		name, prices string
		figures      *schemas.Figures
		start        int64
		want         string
	}{
		{"before a change", dated, twoA100, april - 1, "0.8"},
		{"from its first instant", dated, twoA100, april, "0.96"},
		{"units add up", dated + ", {per: cpu_hour, amount: 0.01, partition: GPU}", twoA100, april, "1.04"},
		{"another partition", dated + ", {per: cpu_hour, amount: 0.01, partition: cpu}", twoA100, april, "0.96"},
		{"billing", "{per: billing_hour, amount: 0.0049, cluster: c, qos: high, account: lab}", twoA100, 1, "0.147"},
		{"an unknown quantity", dated, unknownModel, april, "the price is per rgu_hour, and rgu is unknown"},
		{"free, whatever it held", dated + ", {per: rgu_hour, amount: 0, state: node_fail}", unknownModel, 1, "0"},
		{"before the first price", "{per: rgu_hour, amount: 1, since: 2025-04-01}", twoA100, 1, "no price fits"},
		{"nothing that has a price", "{per: gpu_hour, amount: 1, gpu_model: T4}", noGPU, 1, "0"},
		{"never started", dated, unknownModel, 0, "0"},
		{"a family of models", byModel, twoA100, 1, "4"},
		{"a slice is not its GPU", byModel, slice, 1, "0.5"},
		{"a slice's own price", byModel + ", {per: gpu_hour, amount: 1, gpu_model: a100_3g.20gb}", slice, 1, "1"},
		{"each model at its price", byModel, mixed, 1, "3.5"},
		{"an unknown model", byModel, unknownModel, 1, "the price depends on the GPU model, which is unknown"},
	} {
		list, err := rates.ReadPrices("{timezone: America/Montreal, currency: CAD, prices: [" + c.prices + "]}")
		require.NoError(t, err, c.name)
		run := site.Conditions{Cluster: "c", Partition: "gpu", QOS: "high", Account: "lab", State: "NODE_FAIL"}
		cost := convert.NewCosts(list, rates.NewBook().RGU).Of(run, c.start, c.figures)
		if cost.Stored == nil {
			assert.Equal(t, c.want, cost.Unpriced, c.name)
		} else {
			assert.Equal(t, c.want, cost.Hourly.String(), c.name)
		}
	}
}
