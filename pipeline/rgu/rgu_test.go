package rgu_test

import (
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const now = 1_800_000_000

func table(t testing.TB, scale string, models ...site.RGUModel) *rgu.Table {
	table, err := rgu.New(site.RGUSettings{Scale: scale, Models: models})
	require.NoError(t, err)
	return table
}

func TestAgreesWithIGUANE(t *testing.T) {
	rows := fixture.CSV(t, "sarc", "iguane-rgu.csv")
	require.NotEmpty(t, rows)
	for _, row := range rows {
		want, err := strconv.ParseFloat(row["rgu"], 64)
		require.NoError(t, err)
		scale := "iguane-" + row["rgu_version"]
		if row["rgu_version"] != "1.0" && row["rgu_version"] != "2.0" {
			continue // IGUANE's other versions are not scales of ours
		}
		assert.InDelta(t, want, table(t, scale).Resolve(row["gpu_type"], now).RGU, 1e-9, "%v", row)
	}
}

func TestResolvesNames(t *testing.T) {
	for label, want := range map[string]string{
		"Tesla V100-SXM2-16GB":           "V100-SXM2-16GB",
		"v100-sxm2-16gb":                 "V100-SXM2-16GB",
		"NVIDIA A100 80GB PCIe":          "A100-PCIe-80GB",
		"NVIDIA H100 80GB HBM3":          "H100-SXM5-80GB",
		"NVIDIA H100 NVL":                "H100-NVL-94GB",
		"nvidia_h100_80gb_hbm3_3g.40gb":  "H100-SXM5-80GB : 3g.40gb",
		"A100-SXM4-40GB : a100_1g.5gb":   "A100-SXM4-40GB : 1g.5gb",
		"NVIDIA GeForce RTX 2080 Ti":     "RTX-2080-Ti",
		"NVIDIA RTX A6000":               "A6000",
		"Quadro RTX 8000":                "RTX8000",
		"t4":                             "T4",
		"Quadro RTX 6000":                "RTX6000",
		"rtx6000_24gb":                   "RTX6000",
		"rtx_6000_ada":                   "RTX-6000-Ada",
		"NVIDIA RTX 6000 Ada Generation": "RTX-6000-Ada",
		"amd_instinct_mi300x_oam":        "MI300X",
		"nvidia_h200":                    "H200-SXM5-141GB",
		"nvidia_h200_nvl":                "H200-NVL-141GB",
		"NVIDIA GH200 144G HBM3e":        "GH200-144GB",
		"a30_2g.12gb":                    "A30 : 2g.12gb",
		"a100_80":                        "A100-80GB",
		// Only the form factor is open, and both are worth the same.
		"a100_40gb":    "A100-40GB",
		"a100_3g.20gb": "A100-40GB : 3g.20gb",
		// These fit models of different worth, or none.
		"a100": "", "v100": "", "h100": "", "v100-32gb": "", "a100_1g.10gb": "", "3g.20gb": "", "a100l": "",
		"rtx6000": "", "rtx_6000": "", "RTX6000BW": "", "rtx5000": "", "h200": "", "gh200": "", "mi250x": "",
		"a10g": "", "rtx3090ti": "", "rtx_4000_ada": "", "a100l.3": "", "gpu": "", "": "",
	} {
		gpu := table(t, "").ResolveLabel(label, now)
		assert.Equal(t, want, gpu.Model, label)
		assert.Equal(t, want != "", gpu.RGU > 0, label)
	}
}

func TestMIGInstancesHaveTheAlliancesValues(t *testing.T) {
	for label, want := range map[string]float64{
		"a100_1g.5gb": 0.57, "a100_2g.10gb": 1.14, "a100_3g.20gb": 2.0, "a100_4g.20gb": 2.3,
		"h100_1g.10gb": 1.74, "h100_2g.20gb": 3.48, "h100_3g.40gb": 6.1, "h100_4g.40gb": 7.0,
	} {
		assert.InDelta(t, want, table(t, "alliance").Resolve(label, now).RGU, 0.03, label)
	}
	assert.Zero(t, table(t, "").Resolve("T4 : 3g.20gb", now).RGU, "an instance larger than its GPU")
}

func TestSiteValuesHoldFromTheirDate(t *testing.T) {
	const april = 1711929600
	own := table(t, "",
		site.RGUModel{Model: "GH200", RGU: 13, Since: "2024-04-01"},
		site.RGUModel{Model: "TPU", RGU: 3, Since: "2024-04-01"},
		site.RGUModel{Model: "MI250X", RGU: 5},
		site.RGUModel{Model: "t4", RGU: 1, Since: "2024-04-01"},
		site.RGUModel{Model: "A100-SXM4-40GB : 3g.20gb", RGU: 1.7},
		site.RGUModel{Model: "A30-24GB", RGU: 2})
	assert.Equal(t, rgu.GPU{Model: "TPU", Candidates: []string{"TPU"}}, own.ResolveLabel("tpu", april-1))
	assert.Zero(t, own.ResolveLabel("gh200", april-1).RGU, "its two sizes differ until the site gives both one value")
	assert.Equal(t, "GH200", own.ResolveLabel("gh200", april).Model)
	assert.Equal(t, 13.0, own.ResolveLabel("NVIDIA GH200 120GB", april).RGU)
	assert.Equal(t, 5.0, own.ResolveLabel("mi250x", april).RGU, "the site has said which model it means")
	assert.InDelta(t, 1.3223640661938536, own.Resolve("T4", april-1).RGU, 1e-12)
	assert.Equal(t, 1.0, own.Resolve("T4", april).RGU)
	assert.Equal(t, 1.7, own.Resolve("A100-SXM4-40GB : 3g.20gb", now).RGU)
	assert.Equal(t, 1.0, own.Resolve("a30_2g.12gb", now).RGU)
}

func TestRefusesFaultySettings(t *testing.T) {
	for want, settings := range map[string]site.RGUSettings{
		"is none of":   {Scale: "iguane"},
		"two values":   {Models: []site.RGUModel{{Model: "T4", RGU: 1}, {Model: "Tesla T4", RGU: 2}}},
		"name the GPU": {Models: []site.RGUModel{{Model: "3g.20gb", RGU: 1}}},
	} {
		_, err := rgu.New(settings)
		assert.ErrorContains(t, err, want)
	}
}

func TestSuggestsModelsForASitesLabel(t *testing.T) {
	assert.Equal(t, []string{"P100-PCIe-12GB", "P100-PCIe-16GB", "P100-SXM2-16GB"}, table(t, "").Suggest("p100l"))
	assert.Contains(t, table(t, "").Suggest("a100l.3"), "A100-SXM4-80GB : 3g.40gb")
	assert.Subset(t, table(t, "").Suggest("rtx6000"),
		[]string{"RTX6000", "RTX-6000-Ada", "RTX-PRO-6000-Blackwell-Max-Q"})
	assert.Contains(t, table(t, "").Suggest("RTX6000BW"), "RTX-PRO-6000-Blackwell-Server-Edition")
	assert.NotContains(t, table(t, "").Suggest("RTX6000BW"), "RTX6000")
	for _, otherProduct := range []string{"a1000", "a10g", "rtx3090ti", "rtx8000ada"} {
		assert.Empty(t, table(t, "").Suggest(otherProduct), otherProduct)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add("nvidia_h100_80gb_hbm3_3g.40gb")
	f.Add("A100-SXM4-40GB : a100_1g.5gb")
	table := table(f, "")
	f.Fuzz(func(t *testing.T, label string) {
		table.Suggest(label)
		if gpu := table.ResolveLabel(label, now); gpu.Model != "" {
			assert.Equal(t, gpu.RGU, table.Resolve(gpu.Model, now).RGU, "a model's name resolves to the same worth")
		}
	})
}
