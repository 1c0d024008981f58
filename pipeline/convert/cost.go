package convert

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Cost is what an hour of a run costs, with the working that led to it.
type Cost struct {
	// Unpriced says why the cost is unknown. If it does, the rest is zero.
	Unpriced string
	Terms    []CostTerm
	// Hourly is the sum of the terms. Stored is the same as the ledger has it: nil if unpriced.
	Hourly decimal.Decimal
	Stored *float64
}

// CostTerm is so many of one unit at one price.
type CostTerm struct {
	Quantity decimal.Decimal
	Price    *rates.Price
	// Entry is the price's place in the site file's list.
	Entry int
}

// Costs turns figures into money by one list of prices. It remembers its answers, and is not safe for concurrent use.
type Costs struct {
	prices     []rates.Price
	units      []string
	boundaries []int64
	models     *rgu.Table
	// tested has a value for each condition that some price has.
	tested site.Conditions
	known  map[costKey]*Cost
}

// costKey is everything that a cost depends on. period counts the boundaries up to the run's start.
type costKey struct {
	figures *schemas.Figures
	period  int
	site.Conditions
}

// NewCosts returns the costs by a list of prices, whose names of GPU models a table resolves.
func NewCosts(list rates.PriceList, models *rgu.Table) *Costs {
	c := &Costs{
		prices: list.Prices, units: list.Units(), boundaries: list.Boundaries(), models: models,
		known: map[costKey]*Cost{},
	}
	for _, p := range list.Prices {
		t := &c.tested
		t.Partition, t.QOS = cmp.Or(t.Partition, p.Partition), cmp.Or(t.QOS, p.QOS)
		t.Account, t.State = cmp.Or(t.Account, p.Account), cmp.Or(t.State, p.State)
		t.GPUModel = cmp.Or(t.GPUModel, p.GPUModel)
	}
	return c
}

var (
	noPrices     = &Cost{Unpriced: "the site file has no prices"}
	neverStarted = &Cost{Stored: new(float64)}
)

// Of returns the cost of a run. start is 0 if it never started. Its GPU models are taken from its figures.
func (c *Costs) Of(run site.Conditions, start int64, figures *schemas.Figures) *Cost {
	switch {
	case len(c.prices) == 0:
		return noPrices
	case start == 0:
		return neverStarted
	}
	// What no price asks about stays out of the key, so that thousands of accounts share one answer.
	period, _ := slices.BinarySearch(c.boundaries, start+1)
	key := costKey{figures, period, site.Conditions{
		Cluster: run.Cluster, Partition: ifTested(c.tested.Partition, run.Partition),
		QOS: ifTested(c.tested.QOS, run.QOS), Account: ifTested(c.tested.Account, run.Account),
		State: ifTested(c.tested.State, run.State),
	}}
	cost, found := c.known[key]
	if !found {
		cost = c.newCost(key.Conditions, start, figures)
		for _, text := range []*string{&key.Partition, &key.QOS, &key.Account, &key.State} {
			*text = strings.Clone(*text) // the memo must not keep a whole message alive
		}
		remember(c.known, key, cost)
	}
	return cost
}

func ifTested(tested, value string) string {
	if tested == "" {
		return ""
	}
	return value
}

// ConditionsOf returns what a price may ask of a job's record.
func ConditionsOf(cluster string, job *schemas.Job) site.Conditions {
	return site.Conditions{
		Cluster: cluster, Partition: job.Partition, QOS: job.Qos, Account: job.Account, State: job.State,
	}
}

// QuantityOf returns a figure as a decimal, without the noise in the last bits of a float.
func QuantityOf(figure float64) decimal.Decimal { return decimal.NewFromFloat(figure).Round(12) }

func (c *Costs) newCost(run site.Conditions, start int64, figures *schemas.Figures) *Cost {
	cost := new(Cost)
	for _, part := range c.partsOf(figures) {
		terms, unpriced := c.termsOf(run, start, part)
		if unpriced != "" {
			return &Cost{Unpriced: unpriced}
		}
		cost.Terms = append(cost.Terms, terms...)
	}
	for _, term := range cost.Terms {
		cost.Hourly = cost.Hourly.Add(term.Quantity.Mul(term.Price.Amount))
	}
	cost.Stored = new(cost.Hourly.InexactFloat64())
	return cost
}

// costPart is a run, or what of it goes with one of its GPU models.
type costPart struct {
	// model is empty if it is unknown, or if there are no GPUs.
	model string
	// held has the quantity of each unit; nil where that is unknown.
	held map[string]*float64
}

// partsOf divides a run among its GPU models, if a price may depend on them.
func (c *Costs) partsOf(figures *schemas.Figures) (parts []costPart) {
	part := func(model string, gpus, worth *float64, gpuShare, worthShare float64) costPart {
		return costPart{model, map[string]*float64{
			site.PerGPUHour: gpus, site.PerRGUHour: worth, site.PerBilledRGUHour: scaled(figures.BilledRGU, worthShare),
			site.PerCPUHour: scaled(figures.CPUs, gpuShare), site.PerBillingHour: scaled(figures.Billing, gpuShare),
		}}
	}
	var several schemas.GPUParts
	if c.tested.GPUModel == "" || json.Unmarshal([]byte(figures.GPUParts), &several) != nil {
		return []costPart{part(figures.GPUModel, figures.GPUs, figures.RGU, 1, 1)}
	}
	for i, model := range several.Models {
		var worthShare float64
		if orZero(figures.RGU) > 0 {
			worthShare = *several.RGU[i] / *figures.RGU
		}
		parts = append(parts,
			part(model, &several.GPUs[i], several.RGU[i], several.GPUs[i] / *figures.GPUs, worthShare))
	}
	return parts
}

func scaled[T uint32 | uint64 | float64](figure *T, share float64) *float64 {
	if figure == nil {
		return nil
	}
	return new(float64(*figure) * share)
}

// termsOf prices each unit that a part holds, or says why it cannot. A part that no entry fits is not taken to be
// free, unless it holds nothing that has a price anywhere.
func (c *Costs) termsOf(run site.Conditions, start int64, part costPart) (terms []CostTerm, unpriced string) {
	var holdsAny, fitsAny bool
	for _, unit := range c.units {
		quantity := part.held[unit]
		entry, decided := c.lastThatFits(unit, run, start, part)
		fitsAny = fitsAny || entry >= 0
		if quantity != nil && *quantity == 0 {
			continue
		}
		switch holdsAny = true; {
		case !decided:
			return nil, "the price depends on the GPU model, which is unknown"
		case entry < 0:
		case quantity != nil:
			terms = append(terms, CostTerm{QuantityOf(*quantity), &c.prices[entry], entry})
		case !c.prices[entry].Amount.IsZero():
			return nil, "the price is per " + unit + ", and " + strings.TrimSuffix(unit, "_hour") + " is unknown"
		}
	}
	if holdsAny && !fitsAny {
		return nil, "no price fits"
	}
	return terms, ""
}

// lastThatFits returns the place of a unit's price, or -1. It is not decided if that turns on an unknown GPU model.
func (c *Costs) lastThatFits(unit string, run site.Conditions, start int64, part costPart) (entry int, decided bool) {
	for i := range slices.Backward(c.prices) {
		price := &c.prices[i]
		if run.GPUModel = price.GPUModel; price.Per != unit || start < price.Since || start >= price.Until ||
			!price.Include(run) {
			continue
		}
		if fits, decided := c.modelFits(price.GPUModel, part); fits || !decided {
			return i, decided
		}
	}
	return -1, true
}

// modelFits reports whether a part's GPUs are of a model, which may be named loosely: A100 is any whole A100.
func (c *Costs) modelFits(wanted string, part costPart) (fits, decided bool) {
	if wanted == "" || strings.EqualFold(wanted, part.model) {
		return true, true
	}
	if gpus := part.held[site.PerGPUHour]; part.model == "" {
		return false, gpus != nil && *gpus == 0
	}
	_, wantedProfile := rgu.SplitMIG(wanted)
	if _, profile := rgu.SplitMIG(part.model); profile != wantedProfile {
		return false, true
	}
	allowed := c.models.Resolve(wanted, 0).Candidates
	var inside, outside bool
	for _, possible := range c.models.Resolve(part.model, 0).Candidates {
		is := slices.Contains(allowed, possible)
		inside, outside = inside || is, outside || !is
	}
	return inside && !outside, !inside || !outside
}
