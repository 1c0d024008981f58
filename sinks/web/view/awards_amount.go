package view

import "github.com/sluice-hpc/sluice/schemas"

// AmountColumn returns the column in which an award's row has an amount such as "used": used_cost for an award in
// money, and otherwise used_years.
func (r Row) AmountColumn(amount string) string {
	if r["resource"].Text == schemas.ResourceCost {
		return amount + "_cost"
	}
	return amount + "_years"
}

// Amount returns an amount of an award in the award's own unit, or NaN if it is unknown.
func (r Row) Amount(amount string) float64 { return r.Number(r.AmountColumn(amount)) }

// AwardMeasure returns the measure of usage that counts against the award of a row.
func (r Row) AwardMeasure() string {
	switch resource := r["resource"].Text; {
	case resource == schemas.ResourceCost:
		return "cost"
	case r["measure"].Text == "billed":
		return "billed_" + resource + "_hours"
	default:
		return resource + "_hours"
	}
}
