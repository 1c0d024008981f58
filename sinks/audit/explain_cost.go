package audit

import (
	"fmt"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// cost carries the figures through to money, where the site has prices.
func (e *worksheet) cost(cluster string, prices rates.PriceList, costs *convert.Costs) {
	if len(prices.Prices) == 0 {
		return
	}
	run := e.run
	e.section("Cost")
	cost := costs.Of(site.Conditions{
		Cluster: cluster, Partition: run.Partition, QOS: run.QOS, Account: run.Account, State: run.State,
	}, int64(run.Start), e.price.Figures)
	if cost.Unpriced != "" {
		e.line("cost", "unknown:", cost.Unpriced)
		return
	}
	for _, term := range cost.Terms {
		e.line(term.Price.Per, fmt.Sprintf("%s × %s = %s, by prices[%d]",
			term.Quantity, term.Price.Amount, term.Quantity.Mul(term.Price.Amount), term.Entry))
	}
	total := cost.Hourly.Mul(decimal.NewFromInt(int64(run.Elapsed))).DivRound(decimal.NewFromInt(3600), 8)
	e.line("cost", fmt.Sprintf("%s an hour × %s h = %s %s",
		cost.Hourly, number(float64(run.Elapsed)/3600), total, prices.Currency))
}
