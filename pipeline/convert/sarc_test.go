package convert_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
)

func number(t *testing.T, cell string) float64 {
	if cell == "" {
		return unknown
	}
	x, err := strconv.ParseFloat(cell, 64)
	require.NoError(t, err)
	return x
}

func sarcSite(t *testing.T, cluster, settings string) *testSite {
	s := newSite(t).settings(settings)
	if cluster == "isgpu" || cluster == "nobilling" {
		return s
	}
	snapshots, err := sources.ReadRates([]string{fixture.Testdata(t, "sarc", "billings.csv")}, nil,
		input.Options{Cluster: cluster})
	require.NoError(t, err)
	return s.apply(&schemas.RatesEvent{Snapshots: snapshots})
}

// The table's figures are SARC's. Each branch below is a case in which SARC is wrong.
func TestAgreesWithSARC(t *testing.T) {
	sites := map[string]*testSite{
		"beluga":     sarcSite(t, "beluga", ""),
		"onedate":    sarcSite(t, "onedate", "billing_is_gpu_until: 2024-04-01T04:00:00Z"),
		"manydates":  sarcSite(t, "manydates", "billing_is_gpu_until: 2023-11-05T04:00:00Z"),
		"isgpu":      sarcSite(t, "isgpu", "billing_is_gpu: true"),
		"isgpudated": sarcSite(t, "isgpudated", "billing_is_gpu: true"),
		"nobilling":  sarcSite(t, "nobilling", ""),
	}
	agreed := 0
	for _, row := range fixture.CSV(t, "sarc", "cases.csv") {
		start, err := time.Parse(time.RFC3339, row["start_time"])
		require.NoError(t, err)
		gpus, billing, label := max(number(t, row["requested_gpus"]), 0), number(t, row["allocated_billing"]),
			row["gpu_type"]
		held := []schemas.TRES{{Name: schemas.TRESCPU, Count: 1}, {Name: schemas.TRESGPU, Count: uint64(gpus)}}
		if label != "" {
			held = append(held, schemas.TRES{Name: schemas.TRESTypedGPU + label, Count: uint64(gpus)})
		}
		if billing != unknown {
			held = append(held, schemas.TRES{Name: schemas.TRESBilling, Count: uint64(billing)})
		}
		testSite := sites[row["cluster"]]
		run := testSite.convert(hourLong(start.Unix(), "", schemas.FormatTRES(held)))
		underWeights := !testSite.book.Cluster("c").At(start.Unix()).BillingIsGPU

		wantGPUs, wantRGU := number(t, row["gres_gpu"]), number(t, row["gres_rgu"])
		_, profile := rgu.SplitMIG(label)
		switch {
		case gpus == 0:
			wantGPUs, wantRGU = 0, 0
		case row["cluster"] == "nobilling", underWeights && billing == unknown:
			wantGPUs, wantRGU = unknown, unknown
		case strings.HasPrefix(label, "Tesla"):
			wantGPUs = map[string]float64{
				"pr-001": 35555.0 / 2200, "random-108": 16, "random-138": 6000.0 / 2230,
			}[row["case_id"]]
			wantRGU = wantGPUs * v100
		case profile != rgu.Profile{} && wantRGU != unknown:
			wantRGU *= map[int]float64{1: 1.0 / 7, 2: 2.0 / 7, 3: 0.5}[profile.Slices]
		default:
			agreed++
		}
		assert.InDelta(t, wantGPUs, orUnknown(run.BilledGPUs), 1e-9, "%v", row)
		assert.InDelta(t, wantRGU, orUnknown(run.BilledRGU), 1e-9, "%v", row)
	}
	assert.Greater(t, agreed, 130, "most cases must be compared as SARC has them")
}
