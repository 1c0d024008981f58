package schemas

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"
	"golang.org/x/text/currency"
)

// The kinds of payer.
const (
	ByAccount    = "account"
	BySupervisor = "supervisor"
)

// ResourceCost is the resource of an award in money. Its amount is in the site's currency, where others' are in years.
const ResourceCost = "cost"

// The kinds of line on an invoice.
const (
	LineUsage    = "usage"
	LineUnpriced = "unpriced"
	LineCarried  = "carried"
	LineCredit   = "credit"
)

var plainAmount = regexp.MustCompile(`^[-+]?(\d{1,12}(\.\d{0,12})?|\.\d{1,12})([eE]-\d\d?)?$`)

// ParseAmount reads an amount of money that a user wrote. It refuses one below 0.
func ParseAmount(text string) (decimal.Decimal, error) {
	if text = strings.TrimSpace(text); !plainAmount.MatchString(text) {
		return decimal.Zero, fmt.Errorf("%.40q is not an amount: write digits and a point, as in 1250.50", text)
	}
	amount, err := decimal.NewFromString(text)
	if amount.IsNegative() {
		return decimal.Zero, fmt.Errorf("%s is negative", text)
	}
	return amount, err
}

// Decimal reads a decimal of an event. An empty one is 0.
func Decimal(text string) decimal.Decimal {
	number, _ := decimal.NewFromString(text) // sluice wrote it
	return number
}

// CurrencyDigits returns the decimals of a currency's smallest unit. A site's own unit, such as SU, has two.
func CurrencyDigits(code string) int32 {
	unit, err := currency.ParseISO(code)
	if err != nil {
		return 2
	}
	digits, _ := currency.Standard.Rounding(unit)
	return int32(digits)
}

// Total returns the sum of the invoice's lines.
func (i *Invoice) Total() (total decimal.Decimal) {
	for _, line := range i.Lines {
		total = total.Add(Decimal(line.Amount))
	}
	return total
}
