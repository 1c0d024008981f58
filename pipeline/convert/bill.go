package convert

import (
	"math"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// Term is one resource's part in a bill.
type Term struct {
	TRES          string
	Count, Weight float64
}

// Value is the term's count times its weight.
func (t Term) Value() float64 { return t.Count * t.Weight }

// Bill is Slurm's billing of a run, worked out again.
type Bill struct {
	// Partition is nil if no weights were in force.
	Partition *schemas.Partition
	Terms     []Term
	Mode      schemas.BillingMode
	// Total is the billing before truncation, and GPUsAlone what the run's GPUs
	// would be billed without its other resources.
	Total, GPUsAlone float64
	// SetBy is the index of the term that decided a maximum, or -1.
	SetBy int
}

// WeightedModes are the ways in which Slurm combines terms.
var WeightedModes = []schemas.BillingMode{
	schemas.BillingMode_BILLING_MODE_MAX_TRES,
	schemas.BillingMode_BILLING_MODE_SUM,
	schemas.BillingMode_BILLING_MODE_MAX_TRES_GRES,
}

// Combine works out the bill for some terms in one mode.
func Combine(terms []Term, mode schemas.BillingMode) Bill {
	bill := Bill{Terms: terms, Mode: mode, SetBy: -1}
	var largest float64
	for i, term := range terms {
		value, gpu := term.Value(), isGPU(term.TRES) || isSharedGPU(term.TRES)
		if !competes(term.TRES, mode) {
			if bill.Total += value; gpu {
				bill.GPUsAlone += value
			}
			continue
		}
		if value > largest || value == largest && gpu {
			largest, bill.SetBy = value, i
		}
		if gpu {
			bill.GPUsAlone = max(bill.GPUsAlone, value)
		}
	}
	bill.Total += largest
	return bill
}

// competes reports whether a resource is in the maximum rather than in the sum.
func competes(tres string, mode schemas.BillingMode) bool {
	switch {
	case mode == schemas.BillingMode_BILLING_MODE_SUM:
		return false
	case tres == schemas.TRESCPU, tres == schemas.TRESMem, tres == schemas.TRESNode:
		return true
	default:
		return mode == schemas.BillingMode_BILLING_MODE_MAX_TRES && strings.HasPrefix(tres, "gres/")
	}
}

// Gives reports whether the total truncates to a billing. Slurm adds the terms
// in an order that records do not show, so the last bits may differ.
func (b Bill) Gives(billing uint64) bool {
	const slack = 1e-12
	return math.Floor(b.Total*(1-slack)) <= float64(billing) && float64(billing) <= math.Floor(b.Total*(1+slack))
}

func (b Bill) billedBy() string {
	if b.SetBy < 0 || b.Terms[b.SetBy].Value() < b.Total {
		return "sum"
	}
	switch tres := b.Terms[b.SetBy].TRES; {
	case isGPU(tres), isSharedGPU(tres):
		return "gpu"
	case tres == schemas.TRESCPU:
		return "cpu"
	case tres == schemas.TRESMem:
		return "memory"
	default:
		return "other"
	}
}

// chooseBill picks the bill for the run's terms. Where the mode is not known, it
// takes one that gives the billing; decided is false if the modes that remain
// disagree on what the GPUs alone cost.
func chooseBill(terms []Term, mode schemas.BillingMode, billing uint64) (bill Bill, decided bool) {
	if mode != schemas.BillingMode_BILLING_MODE_UNKNOWN {
		return Combine(terms, mode), true
	}
	var all, fitting []Bill
	for _, mode := range WeightedModes {
		bill := Combine(terms, mode)
		if all = append(all, bill); bill.Gives(billing) {
			fitting = append(fitting, bill)
		}
	}
	if len(fitting) > 0 {
		all = fitting
	}
	bill = slices.MinFunc(all, func(a, b Bill) int {
		return int(math.Abs(math.Floor(a.Total)-float64(billing)) - math.Abs(math.Floor(b.Total)-float64(billing)))
	})
	return bill, !slices.ContainsFunc(all, func(other Bill) bool { return other.GPUsAlone != bill.GPUsAlone })
}
