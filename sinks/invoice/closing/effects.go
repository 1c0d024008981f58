package closing

import (
	"cmp"
	"maps"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// The causes of a change in a closed month.
const (
	causeLate        = "late jobs"
	causeCorrections = "corrections"
	causeRates       = "rates"
	causePrices      = "prices"
	causePeople      = "people"
	causeRelease     = "new release"
	causeForgotten   = "forgotten cluster"
)

// worth is a cost and RGU-hours, each times 3600. Sums of it are exact, and only what is shown is divided.
type worth struct{ cost, rgu decimal.Decimal }

func (w worth) plus(other worth) worth { return worth{w.cost.Add(other.cost), w.rgu.Add(other.rgu)} }
func (w worth) negated() worth         { return worth{w.cost.Neg(), w.rgu.Neg()} }
func (w worth) isZero() bool           { return w.cost.IsZero() && w.rgu.IsZero() }

func worthOf(effect *schemas.Effect) worth {
	return worth{schemas.Decimal(effect.CostSeconds), schemas.Decimal(effect.RguSeconds)}
}

var secondsInHour = decimal.NewFromInt(3600)

// inHours divides by 3600, and rounds halves away from 0.
func inHours(seconds decimal.Decimal, digits int32) decimal.Decimal {
	return seconds.DivRound(secondsInHour, digits)
}

// secondsOf returns the time for which a charge's nth payer pays.
func secondsOf(charge *schemas.Charge, n int) decimal.Decimal {
	if charge.Splits[n] == 1 {
		return quantityOf(charge.Seconds)
	}
	return quantityOf(charge.Seconds).Mul(decimal.NewFromFloat(charge.Splits[n]))
}

// quantityOf is convert.QuantityOf, with a quick way for whole numbers, which most seconds and RGUs are.
func quantityOf(figure float64) decimal.Decimal {
	if whole := int64(figure); float64(whole) == figure {
		return decimal.NewFromInt(whole)
	}
	return convert.QuantityOf(figure)
}

// share returns the part of a charge that its nth payer owes. What could not be priced counts as 0.
func share(charge *schemas.Charge, n int) worth {
	seconds := secondsOf(charge, n)
	return worth{schemas.Decimal(charge.HourlyCost).Mul(seconds), quantityOf(charge.Rgu).Mul(seconds)}
}

type effectKey struct{ payer, cluster, cause string }

// effects sums changes in what payers owe.
type effects map[effectKey]worth

func (e effects) add(key effectKey, w worth) { e[key] = e[key].plus(w) }

func (e effects) include(list []*schemas.Effect) {
	for _, effect := range list {
		e.add(effectKey{effect.Payer, effect.Cluster, effect.Cause}, worthOf(effect))
	}
}

// replace counts one charge in the place of another. Either may be nil.
func (e effects) replace(cluster, cause string, before, after *schemas.Charge) {
	for i, payer := range before.GetPayers() {
		e.add(effectKey{payer, cluster, cause}, share(before, i).negated())
	}
	for i, payer := range after.GetPayers() {
		e.add(effectKey{payer, cluster, cause}, share(after, i))
	}
}

// list returns, in order, the sums that are not 0.
func (e effects) list() (list []*schemas.Effect) {
	for _, key := range slices.SortedFunc(maps.Keys(e), func(a, b effectKey) int {
		return cmp.Or(cmp.Compare(a.payer, b.payer), cmp.Compare(a.cause, b.cause), cmp.Compare(a.cluster, b.cluster))
	}) {
		if sum := e[key]; !sum.isZero() {
			list = append(list, &schemas.Effect{
				Payer: key.payer, Cluster: key.cluster, Cause: key.cause,
				CostSeconds: sum.cost.String(), RguSeconds: sum.rgu.String(),
			})
		}
	}
	return list
}
