package audit

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// arithmetic spells a term in the units of slurm.conf.
func arithmetic(term convert.Term) string {
	count, weight, unit := term.Count, term.Weight, term.TRES
	switch {
	case term.TRES == schemas.TRESCPU:
		unit = "CPUs"
	case term.TRES == schemas.TRESMem:
		count, weight, unit = count/1024, weight*1024, "GiB"
	case strings.HasPrefix(term.TRES, schemas.TRESGPU):
		unit = "GPUs"
	}
	return fmt.Sprintf("%s %s × %s = %s", number(count), unit, number(weight), number(term.Value()))
}

var modeWords = map[schemas.BillingMode]string{
	schemas.BillingMode_BILLING_MODE_SUM:           "the sum of the terms",
	schemas.BillingMode_BILLING_MODE_MAX_TRES:      "the largest term (MAX_TRES)",
	schemas.BillingMode_BILLING_MODE_MAX_TRES_GRES: "the larger of CPUs and memory, plus the GPUs (MAX_TRES_GRES)",
}

func (e *worksheet) bill() {
	price, bill := e.price, e.price.Bill
	e.section("Billing")
	for _, term := range bill.Terms {
		e.line(term.TRES, arithmetic(term))
	}
	if price.ExpectedBilling == nil {
		return
	}
	how := modeWords[bill.Mode]
	if price.Epoch.BillingMode(bill.Partition) == schemas.BillingMode_BILLING_MODE_UNKNOWN {
		how += ", which fits best: the flags are not known"
	}
	e.line("expected", number(*price.ExpectedBilling)+", truncated from", how)
	if price.BilledBy != "sum" && bill.SetBy >= 0 {
		e.line("set by", price.BilledBy+":", arithmetic(bill.Terms[bill.SetBy]))
	}
	verdict := "which agrees"
	if *price.ExpectedBilling != *price.Billing {
		verdict = "which differs"
		billedAlike := func(r StoredRun) bool { return r.User == e.run.User && same(r.Billing, price.Billing) }
		if slices.ContainsFunc(e.earlier, billedAlike) {
			verdict += ": a requeued run keeps its first run's billing"
		}
	}
	e.line("scheduler's", number(*price.Billing)+",", verdict)
}

func (e *worksheet) figures() {
	price := e.price
	e.section("Figures")
	figure := func(name string, value *float64, working func() string) {
		switch {
		case value == nil:
			e.line(name, "unknown")
		case len(price.Holdings) == 0:
			e.line(name, "0")
		default:
			e.line(name, working(), "=", number(*value))
		}
	}
	if price.GPUs == nil {
		e.line("gpus", "unknown")
	} else {
		e.line("gpus", number(*price.GPUs))
	}
	figure("rgu", price.RGU, func() string {
		var terms []string
		for _, h := range price.Holdings {
			terms = append(terms, number(h.Count)+" × "+number(h.RGU))
		}
		return strings.Join(terms, " + ")
	})
	figure("billed_gpus", price.BilledGPUs, func() string {
		switch {
		case price.Billing == nil:
			return "the GPUs held, as there is no billing"
		case price.Bill.Mode == schemas.BillingMode_BILLING_MODE_GPU_COUNT:
			return fmt.Sprintf("max(billing %d, gpus %s)", *price.Billing, number(*price.GPUs))
		}
		return fmt.Sprintf("billing %d × %s GPUs / %s for those GPUs alone",
			*price.Billing, number(*price.GPUs), number(price.Bill.GPUsAlone))
	})
	figure("billed_rgu", price.BilledRGU, func() string {
		return fmt.Sprintf("%s × %s / %s", number(*price.BilledGPUs), number(*price.RGU), number(*price.GPUs))
	})
	if !same(price.GPUs, e.run.GPUs) || !same(price.RGU, e.run.RGU) || !same(price.BilledGPUs, e.run.BilledGPUs) {
		e.line("ledger", "still has the figures of earlier rates; see `sluice status`")
	}
}

// hours carries the figures on to what reports add up.
func (e *worksheet) hours() {
	e.section("Hours")
	hours := float64(e.run.Elapsed) / 3600
	total := func(name string, held *float64) {
		if held == nil {
			e.line(name, "unknown")
		} else if *held > 0 {
			e.line(name, number(*held), "×", number(hours), "h =", number(*held*hours))
		}
	}
	var cpus *float64
	if e.price.CPUs != nil {
		cpus = new(float64(*e.price.CPUs))
	}
	total("cpu_hours", cpus)
	total("gpu_hours", e.price.GPUs)
	total("rgu_hours", e.price.RGU)
	total("billed_rgu_hours", e.price.BilledRGU)
}
