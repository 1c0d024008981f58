package simulate

import (
	"cmp"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"time"
)

// Mode is how Slurm combines a run's weighted resources.
type Mode string

// The modes, by their PriorityFlags.
const (
	ModeSum         Mode = ""
	ModeMaxTRES     Mode = "MAX_TRES"
	ModeMaxTRESGRES Mode = "MAX_TRES_GRES"
)

// Weights are one partition's TRESBillingWeights.
type Weights struct {
	CPU, MemGiB float64
	// GPU is by label, or has the one key "" for a weight that fits any GPU.
	GPU map[string]float64
}

// Era is the configuration from an instant on.
type Era struct {
	Since time.Time
	Mode  Mode
	// Weights are by partition.
	Weights map[string]Weights
}

func (c *Cluster) buildEras(random *rand.Rand) {
	era := Era{Since: time.Unix(c.From.Unix(), 0).UTC(), Mode: ModeMaxTRES, Weights: map[string]Weights{
		"volta": {222.22, 47.62, map[string]float64{"": 2249}},
		"gpu":   {333.33, 32.1, map[string]float64{a100.label: 4000, h100.label: 12200}},
		"infer": {1250, 160, map[string]float64{"": 10400}},
		"mig":   {285, 31.5, map[string]float64{mig3g.label: 2000, mig1g.label: 571}},
		"cpu":   {1, 0.25, nil},
	}}
	if c.WideNodes > 0 {
		era.Weights["wide"] = Weights{333.33, 32.1, map[string]float64{"": 4000}}
	}
	c.Eras = []Era{era}
	changes := c.WeightChanges + c.ModeChanges
	for i, kind := range random.Perm(changes) {
		offset := (float64(i) + 0.8 + 0.4*random.Float64()) * c.seconds() / float64(changes+1)
		era.Since = c.Eras[0].Since.Add(time.Duration(offset) * time.Second)
		if kind < c.ModeChanges {
			modes := []Mode{ModeSum, ModeMaxTRES, ModeMaxTRESGRES}
			era.Mode = pick(random, slices.DeleteFunc(modes, func(m Mode) bool { return m == era.Mode }))
		} else {
			partition := pick(random, []string{"volta", "gpu", "infer", "mig"})
			era.Weights = maps.Clone(era.Weights)
			era.Weights[partition] = era.Weights[partition].changed(random, c.Eras[0].Weights[partition])
		}
		c.Eras = append(c.Eras, era)
	}
}

// changed moves each GPU weight by 5 to 25%, towards its first value if it has left it.
func (w Weights) changed(random *rand.Rand, first Weights) Weights {
	w.GPU = maps.Clone(w.GPU)
	for _, label := range slices.Sorted(maps.Keys(w.GPU)) {
		factor := 1.05 + 0.2*random.Float64()
		if w.GPU[label] > first.GPU[label] {
			factor = 1 / factor
		}
		w.GPU[label] = math.Round(w.GPU[label] * factor)
	}
	return w
}

// EraAt returns the configuration in force at a Unix time from From on.
func (c *Cluster) EraAt(at int64) *Era {
	next := sort.Search(len(c.Eras), func(i int) bool { return c.Eras[i].Since.Unix() > at })
	return &c.Eras[max(next-1, 0)]
}

// bill returns what Slurm charges the run, and the weight of one of its GPUs.
func (e *Era) bill(r *Run) (billing int64, gpuWeight float64) {
	w := e.Weights[r.Partition]
	gpuWeight = cmp.Or(w.GPU[r.GPUType], w.GPU[""])
	// The conversions round each product, as Slurm's doubles do, on machines that
	// would otherwise fuse it with the addition.
	cpu := float64(w.CPU * float64(r.CPUs))
	mem := float64(w.MemGiB / 1024 * float64(r.MemMiB))
	gpus := float64(gpuWeight * float64(r.GPUs))
	switch e.Mode {
	case ModeMaxTRES:
		return int64(max(cpu, mem, gpus)), gpuWeight
	case ModeMaxTRESGRES:
		return int64(max(cpu, mem) + gpus), gpuWeight
	default:
		return int64(cpu + mem + gpus), gpuWeight
	}
}
