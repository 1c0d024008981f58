package convert_test

import (
	"crypto/sha256"
	"encoding/csv"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// fingerprints has what each edition answers to the inputs below. Only a newer edition re-prices stored runs, so when
// the answers change, raise schemas.Edition and add a line. Rewrite a line only while its edition is unreleased.
var fingerprints = map[int]struct{ catalogue, conversion string }{
	2: {"679f05baaddec43c", "27d5737eab6f5a01"},
}

func TestAnswersChangeOnlyWithTheEdition(t *testing.T) {
	digest := func(write func(*testing.T, io.Writer)) string {
		hash := sha256.New()
		write(t, hash)
		return fmt.Sprintf("%.8x", hash.Sum(nil))
	}
	const advice = "the answers of the %s have changed: see the comment on fingerprints"
	assert.Equal(t, fingerprints[schemas.Edition].catalogue, digest(writeCatalogue), advice, "catalogue")
	assert.Equal(t, fingerprints[schemas.Edition].conversion, digest(writeConversions), advice, "conversion")
}

var fingerprintLabels = []string{
	"t4", "l40s", "a100", "a100l", "a100_80", "a100_3g.20gb", "a30_1g.6gb", "h200", "rtx6000", "RTX6000BW", "l40", "x",
	"nvidia_h100_80gb_hbm3_1g.10gb", "Tesla_V100-SXM2-16GB", "amd_instinct_mi300x_oam", "nvidia_gh200_120gb",
}

// Figures are written with nine digits, since processors differ in the last bits of a product and a sum.
func writeCatalogue(t *testing.T, w io.Writer) {
	file, err := os.Open("../rgu/catalogue.csv")
	require.NoError(t, err)
	defer file.Close()
	reader := csv.NewReader(file)
	reader.Comment = '#'
	rows, err := reader.ReadAll()
	require.NoError(t, err)
	names := slices.Clone(fingerprintLabels)
	for _, row := range rows[1:] {
		for _, column := range []string{"model", "driver_names", "labels"} {
			names = append(names, strings.Split(row[slices.Index(rows[0], column)], ";")...)
		}
	}
	for _, scale := range rgu.Scales() {
		table, err := rgu.New(site.RGUSettings{Scale: scale})
		require.NoError(t, err)
		for _, label := range names {
			for _, profile := range []string{"", "_1g.10gb", "_2g.24gb"} {
				gpu := table.ResolveLabel(label+profile, june)
				fmt.Fprintf(w, "%s %s %v %.9g %.9g %.9g\n",
					scale, gpu.Model, gpu.Candidates, gpu.RGU, gpu.Watts, table.Resolve(label+profile, june).RGU)
			}
		}
	}
}

func writeConversions(t *testing.T, w io.Writer) {
	const nodes = "NodeName=n1 CPUs=8 Gres=gpu:t4:2,shard:8\nNodeName=n2 CPUs=8 Gres=gpu:l40s:1,gpu:a100:2,mps:300\n"
	const weights = "PartitionName=p Nodes=n[1-2] MaxTime=60 " +
		"TRESBillingWeights=CPU=1,Mem=0.5G,GRES/gpu=10,GRES/gpu:a100=40,GRES/shard=2\n"
	sites := []*testSite{
		newSite(t),
		newSite(t).snapshot(march, nodes).snapshot(june+day, "NodeName=n3 CPUs=4 Gres=gpu:l4:1"),
		newSite(t).snapshot(march, nodes+weights),
		newSite(t).settings(a100).snapshot(march, tracked+nodes+weights),
		newSite(t).settings("scaling: [{factor: 2, nodes: n1}]").snapshot(march, maxTRES+nodes+weights),
		newSite(t).snapshot(march, tracked+"PriorityFlags=MAX_TRES_GRES\n"+nodes+weights),
		newSite(t).settings("{billing_is_gpu: true, gpus: [{nodes: n3, model: T4, per_node: 2, cpus: 8}]}"),
		newSite(t).settings("{energy: {watts_per_cpu: 9}, carbon: [{pue: 1.2, grams_per_kwh: 50}]}"),
		newSite(t).settings("gpu_consumable: {per: slot}").apply(oarNodes(march, 2)),
	}
	random := rand.New(rand.NewPCG(9, 10))
	for range 4000 {
		converter := convert.New(sites[random.IntN(len(sites))].book)
		var jobs []*schemas.Job
		for range 1 + random.IntN(2) {
			jobs = append(jobs, randomJob(random))
		}
		_, run := converter.ReconciledRow(jobs[0].Key(), inOrder(2, jobs...))
		fmt.Fprintln(w, run.Start, run.Until, run.Reach, codes(run.Notes), run.Job.Group, run.Job.Nodes,
			run.GPUType, run.GPUModel, run.QueuedModel, run.BilledBy, run.OwnMeter)
		fmt.Fprintf(w, "%.9g\n", []float64{
			orUnknown(run.CPUs), orUnknown(run.NodeCount), orUnknown(run.MemMiB), orUnknown(run.GPUs),
			orUnknown(run.RGU),
			orUnknown(run.RequestedGPUs), orUnknown(run.QueuedRGU), orUnknown(run.ExpectedBilling),
			orUnknown(run.BilledGPUs), orUnknown(run.BilledRGU), run.Scaling,
			run.GPUWatts, run.CPUWatts, run.CO2ePerKWh,
		})
	}
}

// randomJob returns a report of one and the same run.
func randomJob(random *rand.Rand) *schemas.Job {
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	resources := func() string {
		typed := "gres/gpu:" + pick(fingerprintLabels...)
		return pick("", "billing=2,", "billing=12,", "billing=40,") + pick("cpu=2", "cpu=8") + pick(
			"", ",complex/gpu=1", ",gres/gpu=1", ",gres/gpu=5", ",gres/gpu=2,"+typed+"=1", ","+typed+"=1",
			",gres/shard=3", ",gres/mps=50") + pick("", ",mem=4096,node=1")
	}
	job := hourLong(june, pick("", "n1", "n2", "n3", "n[1-2]"), resources())
	job.Requested, job.Group = pick("", resources()), pick("", "chem")
	switch random.IntN(12) {
	case 0:
		job.State, job.End, job.Elapsed = schemas.StateRunning, 0, day*random.Int64N(200)
		job.TimeLimit = day * random.Int64N(2)
	case 1:
		job.State, job.Start, job.End, job.Elapsed, job.Allocated = schemas.StatePending, 0, 0, 0, ""
	case 2:
		job.State, job.Suspended, job.Elapsed = "RESIZING", 60, 3000
	case 3:
		job.Start, job.End = job.Start+3600, job.End+3600
	case 4:
		job.Format, job.GpuModel = schemas.Format_FORMAT_SARC, pick("", "A100-SXM4-80GB")
	case 5:
		job.Format = schemas.Format_FORMAT_GRIDENGINE
	case 6:
		job.GpusUnlisted = true
	case 7:
		job = oarRun(pick("2", "1-6", "99"))
	}
	return job
}
