package convert

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// charge sets BilledGPUs and BilledRGU, and audits the scheduler's billing.
func (p *Price) charge() {
	why := p.chargeGPUs()
	if p.GPUs == nil || *p.GPUs == 0 {
		return // what is unknown of a bill matters only to a run with GPUs
	}
	if p.BilledGPUs != nil && p.implausible() {
		p.BilledGPUs, why = nil, schemas.NoteBillingImplausible
	}
	if p.Notes |= why; p.BilledGPUs != nil && p.RGU != nil {
		p.BilledRGU = new(*p.BilledGPUs * (*p.RGU / *p.GPUs))
	}
}

// mostBilledPerGPU is far above what a run can be charged for each GPU or node that it holds. One MIG slice that
// takes a whole node of eight GPUs, seven slices each, comes to 56.
const mostBilledPerGPU = 200

// implausible reports a billed figure that comes of a wrong unit: billing that is taken for a count of GPUs when it is
// weighted, or a weight that is off by orders of magnitude. Slurm's own bill is believed where the rates reproduce it.
func (p *Price) implausible() bool {
	if p.ExpectedBilling != nil && p.Notes&schemas.NoteBillingMismatch == 0 {
		return false
	}
	size := max(*p.GPUs, 1)
	if p.NodeCount != nil {
		size = max(size, float64(*p.NodeCount))
	}
	return *p.BilledGPUs > mostBilledPerGPU*size
}

// chargeGPUs sets BilledGPUs for a run with GPUs, or returns why it cannot.
func (p *Price) chargeGPUs() schemas.Notes {
	gpus := countOf(p.Holdings)
	weights := p.Epoch.Weights.GetWeights()
	partition := p.Epoch.Partition(p.resources.Partition)
	mode := p.Epoch.BillingMode(partition)
	if p.Epoch.IsInferred(partition) && !p.Epoch.BillingIsGPU {
		p.Notes |= schemas.NoteInferredRates
	}
	if mode == schemas.BillingMode_BILLING_MODE_GPU_COUNT {
		p.Bill.Mode = mode
		if gpus > 0 {
			if p.BilledGPUs = &gpus; p.Billing != nil {
				p.BilledGPUs = new(max(float64(*p.Billing), gpus))
			}
		}
		return 0
	}
	switch {
	case p.Billing == nil:
		return schemas.NoteNoBilling
	case partition == nil:
		return schemas.NoteNoRates
	}
	gpusOnly := weights.GpusOnly || partition.Inference.GetGpusOnly()
	terms, complete := p.terms(partition, gpusOnly)
	if partition.Inference != nil && gpus > 0 && !complete { // the inference could not tell this kind of GPU
		p.Notes &^= schemas.NoteInferredRates
		return schemas.NoteNoRates
	}
	bill, decided := chooseBill(terms, mode, *p.Billing)
	bill.Partition = partition
	if p.Bill = bill; !gpusOnly && p.GPUs != nil {
		p.audit()
	}
	switch {
	case bill.GPUsAlone == 0 || gpusOnly && !complete:
		return schemas.NoteNoGPUWeight
	case !decided:
		return schemas.NoteBillingModeUnknown
	case p.GPUs == nil:
		return 0 // shards of unknown size have a weight, but no count to scale it by
	}
	p.BilledGPUs = new(float64(*p.Billing) * gpus / bill.GPUsAlone)
	return 0
}

func (p *Price) audit() {
	p.BilledBy, p.ExpectedBilling = p.Bill.billedBy(), p.Billing
	if len(p.Bill.Partition.Weights) == 0 {
		p.BilledBy = "cpu"
	}
	if p.Bill.Gives(*p.Billing) {
		p.BillingFraction = float32(max(p.Bill.Total-float64(*p.Billing), 0))
	} else {
		p.ExpectedBilling = new(uint64(p.Bill.Total))
		p.Notes |= schemas.NoteBillingMismatch
	}
}

// terms weighs the run's resources. complete says that every GPU has a weight.
func (p *Price) terms(partition *schemas.Partition, gpusOnly bool) (terms []Term, complete bool) {
	weights := partition.Weights
	if len(weights) == 0 && !gpusOnly {
		weights = []*schemas.Weight{{Tres: schemas.TRESCPU, Value: 1}}
	}
	add := func(weight *schemas.Weight, count float64) {
		if i := slices.IndexFunc(terms, func(t Term) bool { return t.TRES == weight.Tres }); i >= 0 {
			terms[i].Count += count
		} else if weight.Value > 0 {
			terms = append(terms, Term{TRES: weight.Tres, Count: count, Weight: weight.Value})
		}
	}
	for name, count := range schemas.EachTRES(p.resources.Allocated) {
		if weight := findWeight(weights, name); weight != nil && !isGPU(name) && name != schemas.TRESBilling {
			add(weight, float64(count))
		}
	}
	if listed, _, _ := p.listedGPUs(p.resources.Allocated); listed == 0 {
		return terms, false // Slurm bills no GPU that it does not track
	}
	complete = true
	untyped := findWeight(weights, schemas.TRESGPU)
	for _, holding := range p.Holdings {
		typed := p.typedWeight(weights, holding, gpusOnly && partition.Inference == nil)
		if typed != nil {
			add(typed, holding.Count)
		}
		// Slurm applies both. In a CSV or an inference, the untyped weight is for the other GPUs.
		if untyped != nil && (typed == nil || !gpusOnly && partition.Inference == nil) {
			add(untyped, holding.Count)
		}
		complete = complete && (typed != nil || untyped != nil)
	}
	return terms, complete
}

func findWeight(weights []*schemas.Weight, tres string) *schemas.Weight {
	if i := slices.IndexFunc(weights, func(w *schemas.Weight) bool { return strings.EqualFold(w.Tres, tres) }); i >= 0 {
		return weights[i]
	}
	return nil
}

// typedWeight finds a holding's weight by its label. A CSV and SARC may name the
// GPU otherwise than Slurm does, so for them a label of the same model also
// serves, provided that all such labels weigh the same.
func (p *Price) typedWeight(weights []*schemas.Weight, holding Holding, gpusOnly bool) *schemas.Weight {
	found := findWeight(weights, schemas.TRESTypedGPU+holding.billedAs)
	if found != nil || holding.Model == "" || !gpusOnly && !p.resources.Traits.Has(schemas.TraitSecondHand) {
		return found
	}
	for _, weight := range weights {
		label, typed := strings.CutPrefix(weight.Tres, schemas.TRESTypedGPU)
		if !typed || Name(p.Epoch, rates.Hosts{}, label).Model != holding.Model && !p.nodesHave(label, holding.Model) {
			continue
		}
		if found != nil && found.Value != weight.Value {
			return nil
		}
		found = weight
	}
	return found
}

// nodesHave reports whether the run's nodes have GPUs of a label that may mean a model.
func (p *Price) nodesHave(label, model string) bool {
	installed, _ := p.installed()
	return slices.ContainsFunc(installed, func(h Holding) bool {
		mayBeModel := h.Model == model || h.Model == "" && slices.Contains(h.Candidates, model)
		return mayBeModel && strings.EqualFold(h.Label, label)
	})
}
