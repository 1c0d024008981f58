package demo

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
)

var firstPrices = []site.Price{{Per: site.PerRGUHour, Amount: "0.10"}, {Per: site.PerCPUHour, Amount: "0.01"}}

// closeMonth closes the month before last, and then changes it: the last cluster's jobs arrive only afterwards, and
// the site stops charging for runs that were preempted or lost their node.
func (w *writer) closeMonth(siteFile site.Site, now time.Time) {
	w.script.Month = time.Date(now.Year(), now.Month()-2, 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
	lastImport := 0
	for i, step := range w.script.Load {
		if step[0] == "import" {
			lastImport = i
		}
	}
	late := w.script.Load[lastImport]
	w.script.Load = slices.Delete(w.script.Load, lastImport, lastImport+1)
	// With few jobs, the files may not cover all of the month.
	w.load("invoices", "close", "--month", w.script.Month, "--by", "account", "--force")
	w.load(late...)

	siteFile.Prices = slices.Clone(firstPrices)
	for _, state := range []string{"NODE_FAIL", "PREEMPTED"} {
		for _, price := range firstPrices {
			price.Amount, price.State = "0", state
			siteFile.Prices = append(siteFile.Prices, price)
		}
	}
	revised, err := site.EncodeYAML(siteFile)
	w.err = errors.Join(w.err, err)
	w.load("apply", w.text("site-revised.yaml", revised))
}
