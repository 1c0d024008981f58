package rgu_test

import (
	"encoding/csv"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
)

func TestTheRevisedScaleAgreesWithSARC(t *testing.T) {
	rows := fixture.CSV(t, "sarc", "rgu-2025-08.csv")
	require.Len(t, rows, 39)
	for _, row := range rows {
		want, err := strconv.ParseFloat(row["rgu"], 64)
		require.NoError(t, err)
		assert.InDelta(t, want, table(t, rgu.SARCScale).Resolve(row["model"], now).RGU, 1e-6, row["model"])
	}
	assert.InDelta(t, 8.952813, table(t, "").Resolve("RTX-4090", now).RGU, 1e-6, "the first scale keeps its values")
}

func TestEachRowHasASourceAndIsFoundByItsNames(t *testing.T) {
	file, err := os.Open("catalogue.csv")
	require.NoError(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	table := table(t, "")
	for _, row := range rows[1:] {
		cell := func(column string) string { return row[slices.Index(rows[0], column)] }
		model := cell("model")
		assert.NotEmpty(t, cell("source"), model)
		assert.Equal(t, model, table.Resolve(model, now).Model)
		assert.Contains(t, table.Suggest(model), model)
		for name := range strings.FieldsFuncSeq(cell("driver_names"), func(r rune) bool { return r == ';' }) {
			assert.Equal(t, model, table.ResolveLabel(name, now).Model, name)
		}
	}
}

func TestAModelWithAWeakOrMissingFigureHasNoValue(t *testing.T) {
	for _, model := range []string{
		"L40", "B300-270GB", "Max-1100", "Max-1550", "RTX-PRO-6000-Blackwell-Server-Edition",
	} {
		gpu := table(t, "").Resolve(model, now)
		assert.Equal(t, rgu.GPU{Model: model, Watts: gpu.Watts, Candidates: []string{model}}, gpu)
	}
	assert.Positive(t, table(t, "").Resolve("MI355X", now).RGU)
	assert.Zero(t, table(t, "iguane-2.0").Resolve("MI355X", now).RGU, "that scale needs its TF32 rate")
}

func TestAnInstanceIsPartOfItsOwnModelsSlices(t *testing.T) {
	table := table(t, "")
	assert.InDelta(t, table.Resolve("A30", now).RGU/4, table.ResolveLabel("a30_1g.6gb", now).RGU, 1e-12)
	assert.InDelta(t, table.Resolve("B200", now).RGU/7, table.ResolveLabel("b200_1g.23gb", now).RGU, 1e-12)
	assert.Zero(t, table.ResolveLabel("l40s_1g.6gb", now).RGU, "it has no MIG")
}

// The labels are those of real sites. The models are model-labelled from the sites' documentation.
func TestRealLabelsGetTheirModelOrAChoiceWithIt(t *testing.T) {
	table := table(t, "")
	for label, model := range map[string]string{
		"a100": "A100-SXM4-80GB", "v100": "V100-SXM2-32GB", "h100": "H100-SXM5-80GB", "h200": "H200-SXM5-141GB",
		"h200_3g.71gb": "H200-SXM5-141GB", "b300": "B300-270GB", "mi210": "MI210", "mi100": "MI100", "l4": "L4",
		"rtx6000": "RTX-PRO-6000-Blackwell-Server-Edition", "rtx_6000": "RTX-6000-Ada", "rtx_a6000": "A6000",
		"rtx_6000ada": "RTX-6000-Ada", "rtx3090": "RTX-3090", "rtx4090": "RTX-4090", "a100l": "A100-SXM4-80GB",
		"a100l.2g.20gb": "A100-SXM4-80GB", "a100l.3": "A100-SXM4-80GB : 3g.40gb", "rtx8000": "RTX8000", "l40s": "L40S",
		"a6000": "A6000", "a100_1g.5gb": "A100-SXM4-40GB", "a100_2g.10gb": "A100-SXM4-40GB",
		"a100_4g.20gb": "A100-SXM4-40GB", "nvidia_h100_80gb_hbm3_1g.10gb": "H100-SXM5-80GB",
		"nvidia_h100_80gb_hbm3_2g.20gb": "H100-SXM5-80GB", "nvidia_h100_80gb_hbm3_3g.40gb": "H100-SXM5-80GB",
		"mi250": "MI250X-GCD", "amd_instinct_mi355_oam": "MI355X", "amd_instinct_mi300x_oam": "MI300X",
		"nvidia_gh200_120gb": "GH200-96GB", "pvc": "Max-1100",
	} {
		assert.Contains(t, table.Suggest(label), model, label)
		if gpu := table.ResolveLabel(label, now); gpu.Model != "" {
			_, profile := rgu.SplitMIG(label)
			assert.Contains(t, gpu.Candidates, model, label)
			assert.Equal(t, table.Resolve(profile.Of(model), now).RGU, gpu.RGU, label)
		}
	}
}
