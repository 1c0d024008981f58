package rates

import (
	"errors"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// PriceList is the site's prices, ready for look-ups. The zero value prices nothing.
type PriceList struct {
	// YAML is the published form; empty if none is.
	YAML     string
	Currency string
	// Prices are in the order of the site file.
	Prices []Price
}

// Price is an entry of the site file. It holds for the runs that start in [Since, Until).
type Price struct {
	Per    string
	Amount decimal.Decimal
	site.Conditions
	Since, Until int64
}

// ReadPrices reads the published form of a site.Pricing.
func ReadPrices(yaml string) (PriceList, error) {
	pricing, err := site.DecodeYAML[site.Pricing](yaml)
	zone, zoneErr := pricing.Location()
	if err = errors.Join(err, zoneErr, pricing.Validate()); err != nil {
		return PriceList{}, err
	}
	list := PriceList{YAML: yaml, Currency: pricing.Currency}
	for _, entry := range pricing.Prices {
		amount, _ := schemas.ParseAmount(entry.Amount) // validated above
		since, until, _ := entry.Bounds(zone)
		list.Prices = append(list.Prices, Price{entry.Per, amount, entry.Conditions, since, until})
	}
	return list, nil
}

// Units returns those that have a price, in the order of site.PriceUnits.
func (l PriceList) Units() []string {
	return slices.DeleteFunc(slices.Clone(site.PriceUnits), func(unit string) bool {
		return !slices.ContainsFunc(l.Prices, func(p Price) bool { return p.Per == unit })
	})
}

// Boundaries returns, in order, the instants at which a price starts or ends.
func (l PriceList) Boundaries() (instants []int64) {
	for _, price := range l.Prices {
		instants = append(instants, price.Since, price.Until)
	}
	slices.Sort(instants)
	return slices.Compact(instants)
}

func (b *Book) setPrices(revision uint64, yaml string) error {
	list, err := ReadPrices(yaml)
	if err != nil {
		return err
	}
	if from := firstPricedOtherwise(b.Prices, list); from < schemas.LatestTime {
		b.Repricings = append(b.Repricings, Repricing{Revision: revision, From: from})
	}
	b.Prices, b.HasHadPrices = list, true
	return nil
}

// firstPricedOtherwise returns the earliest start for which two lists may give different costs, or LatestTime.
func firstPricedOtherwise(before, after PriceList) int64 {
	if !slices.Equal(before.Units(), after.Units()) {
		return 0 // the units decide which runs are free for holding none of them
	}
	same := func(a, b Price) bool {
		return a.Per == b.Per && a.Amount.Equal(b.Amount) && a.Conditions == b.Conditions &&
			a.Since == b.Since && a.Until == b.Until
	}
	a, b := before.Prices, after.Prices
	for len(a) > 0 && len(b) > 0 && same(a[0], b[0]) {
		a, b = a[1:], b[1:]
	}
	for len(a) > 0 && len(b) > 0 && same(a[len(a)-1], b[len(b)-1]) {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	from := int64(schemas.LatestTime)
	for _, price := range slices.Concat(a, b) {
		from = min(from, price.Since)
	}
	return from
}
