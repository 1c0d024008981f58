package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/rgu"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// publishedPrices returns the form in which a file's prices are published; nothing if it has none.
func publishedPrices(file *site.Site) (string, error) {
	if len(file.Prices) == 0 {
		return "", nil
	}
	return site.EncodeYAML(file.Pricing())
}

// CheckPrices refuses prices that name a GPU model or a cluster that does not exist, or another currency than that of
// the invoices so far. clusters are those that the ledger has.
func CheckPrices(book *rates.Book, file *site.Site, clusters []string) error {
	models, err := rgu.New(file.RGU)
	if err != nil {
		return err
	}
	var faults []error
	pricing, invoiced := file.Pricing(), book.InvoicedCurrency()
	if invoiced != "" && pricing.Currency != "" && pricing.Currency != invoiced {
		faults = append(faults,
			fmt.Errorf("currency: the invoices and credits so far are in %s, so it must stay", invoiced))
	}
	clusters = slices.AppendSeq(slices.Clone(clusters), maps.Keys(file.Clusters))
	for i, price := range pricing.Prices {
		if price.GPUModel != "" && len(models.Resolve(price.GPUModel, 0).Candidates) == 0 {
			faults = append(faults, fmt.Errorf("prices[%d] can never apply: no GPU model is named %.64q; "+
				"`sluice rgus` lists them", i, price.GPUModel))
		}
		nearest := schemas.Nearest(price.Cluster, clusters)
		if price.Cluster != "" && nearest != "" && !strings.EqualFold(nearest, price.Cluster) {
			faults = append(faults,
				fmt.Errorf("prices[%d] can never apply: %s; a new one needs an entry under clusters",
					i, schemas.UnknownName("cluster", price.Cluster, clusters)))
		}
	}
	return errors.Join(faults...)
}
