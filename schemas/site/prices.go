package site

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Pricing is the keys of the site file that turn hours into money. `apply` publishes them together.
type Pricing struct {
	// Timezone is the site's, in which the prices' dates are read. Without one, they are in UTC.
	Timezone string  `yaml:"timezone,omitempty"`
	Currency string  `yaml:"currency,omitempty"`
	Prices   []Price `yaml:"prices,omitempty"`
}

// Price is what one unit costs, for the runs that start in its span and meet its conditions.
type Price struct {
	Per string `yaml:"per"`
	// Amount is kept as it was written, since a float would not hold it exactly.
	Amount     string `yaml:"amount"`
	Conditions `yaml:",inline"`
	Span       `yaml:",inline"`
}

// Conditions narrow a price to some runs. An empty one holds for all, and letter case does not count.
type Conditions struct {
	Cluster   string `yaml:"cluster,omitempty"`
	Partition string `yaml:"partition,omitempty"`
	QOS       string `yaml:"qos,omitempty"`
	Account   string `yaml:"account,omitempty"`
	State     string `yaml:"state,omitempty"`
	GPUModel  string `yaml:"gpu_model,omitempty"`
}

// The units that can have a price.
const (
	PerRGUHour       = "rgu_hour"
	PerBilledRGUHour = "billed_rgu_hour"
	PerGPUHour       = "gpu_hour"
	PerCPUHour       = "cpu_hour"
	PerBillingHour   = "billing_hour"
)

// PriceUnits lists them.
var PriceUnits = []string{PerRGUHour, PerBilledRGUHour, PerGPUHour, PerCPUHour, PerBillingHour}

// statesOfRuns are those that a run which has started can be in.
var statesOfRuns = []string{
	"BOOT_FAIL", "CANCELLED", "COMPLETED", "DEADLINE", "FAILED", "NODE_FAIL", "OUT_OF_MEMORY", "PREEMPTED", "REQUEUED",
	"RESIZING", "REVOKED", "RUNNING", "SUSPENDED", "TIMEOUT", "LAUNCH_FAILED", "RECONFIG_FAIL", "SPECIAL_EXIT",
}

// mostPrices leaves room for a price for each account of a large site.
const mostPrices = 10_000

var currencyCode = regexp.MustCompile(`^[A-Z]{2,12}$`)

// Pricing returns the file's prices as they are published. It is the zero value if the file has none.
func (s *Site) Pricing() Pricing {
	if len(s.Prices) == 0 {
		return Pricing{}
	}
	pricing := Pricing{Timezone: s.Timezone, Currency: strings.ToUpper(s.Currency), Prices: slices.Clone(s.Prices)}
	for i, price := range pricing.Prices {
		pricing.Prices[i].Per = strings.TrimSuffix(strings.ReplaceAll(strings.ToLower(price.Per), "-", "_"), "s")
	}
	return pricing
}

// Location returns the zone of the prices' dates, or nil for UTC.
func (p Pricing) Location() (*time.Location, error) { return Settings{Timezone: p.Timezone}.Location() }

// Validate checks what needs no GPU catalogue and no list of clusters.
func (p Pricing) Validate() error {
	if len(p.Prices) > mostPrices {
		return fmt.Errorf("prices: give at most %d entries", mostPrices)
	}
	var f faults
	zone, _ := p.Location() // a faulty zone is reported with the key that names it
	f.require(len(p.Prices) == 0 || currencyCode.MatchString(p.Currency),
		"currency: prices need one, as a code such as CAD")
	for i, price := range p.Prices {
		key := f.entry("prices", i, price.Span, zone)
		f.require(slices.Contains(PriceUnits, price.Per), key+": per must be one of "+strings.Join(PriceUnits, ", "))
		if _, err := schemas.ParseAmount(price.Amount); price.Amount == "" {
			f.require(false, key+": amount is missing")
		} else {
			f.add(key+": amount", err)
		}
		f.require(price.State == "" || slices.Contains(statesOfRuns, strings.ToUpper(price.State)),
			fmt.Sprintf("%s can never apply: no run that has started is in state %.40q; use one of %s",
				key, price.State, strings.Join(statesOfRuns, ", ")))
		f.require(!strings.ContainsAny(price.Cluster+price.Partition+price.QOS+price.Account, ",*"),
			key+" can never apply: a condition is one name, not a list or a pattern")
	}
	if err := errors.Join(f...); err != nil {
		return err
	}
	return p.findHidden(zone)
}

// findHidden reports each entry that later ones outrank wherever and whenever it fits.
func (p Pricing) findHidden(zone *time.Location) error {
	type span struct {
		since, until int64
		index        int
	}
	spans := make([]span, len(p.Prices))
	for i, price := range p.Prices {
		since, until, _ := price.Bounds(zone) // Validate has checked them
		spans[i] = span{since, until, i}
	}
	byStart := slices.SortedFunc(slices.Values(spans), func(a, b span) int { return int(a.since - b.since) })
	var f faults
	for i, price := range p.Prices {
		hiddenUntil, hiddenBy := spans[i].since, 0
		for _, other := range byStart {
			later := &p.Prices[other.index]
			if other.index > i && other.since <= hiddenUntil && other.until > hiddenUntil &&
				hiddenUntil < spans[i].until && later.Per == price.Per && later.Include(price.Conditions) {
				hiddenUntil, hiddenBy = other.until, other.index
			}
		}
		if hiddenUntil >= spans[i].until {
			f = append(f, fmt.Errorf("prices[%d] can never apply: the last entry that fits wins, and prices[%d] fits "+
				"the same runs; put general entries first, and exceptions after them", i, hiddenBy))
		}
	}
	return errors.Join(f...)
}

// Include reports whether whatever meets other conditions meets these too.
func (c Conditions) Include(other Conditions) bool {
	holds := func(wanted, given string) bool { return wanted == "" || strings.EqualFold(wanted, given) }
	return holds(c.Account, other.Account) && holds(c.Cluster, other.Cluster) && holds(c.Partition, other.Partition) &&
		holds(c.QOS, other.QOS) && holds(c.State, other.State) && holds(c.GPUModel, other.GPUModel)
}
