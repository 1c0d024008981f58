package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Explain lays out the working for each run of a job, oldest first. The figures
// come from the conversion itself; nothing here computes one.
func Explain(book *rates.Book, cluster string, runs []StoredRun) []Explanation {
	converter := convert.New(book)
	var explanations []Explanation
	for i, run := range runs {
		e := explainer{run: run, earlier: runs[:i], price: converter.Explain(cluster, run.pricedJob())}
		e.record()
		if e.time(); run.Start != 0 {
			e.rates()
			e.gpus()
			e.bill()
			e.figures()
			e.cost(cluster, book.Prices, converter.Costs)
		}
		e.notes()
		title := fmt.Sprintf("Job %d on %s", run.JobID, cluster)
		if run.ArrayID != 0 && run.Task >= 0 {
			title += fmt.Sprintf(" (task %d of array %d)", run.Task, run.ArrayID)
		}
		explanations = append(explanations, Explanation{
			Key: run.Key(), User: run.User, Account: run.Account,
			Title:    fmt.Sprintf("%s, run %d of %d", title, i+1, len(runs)),
			Sections: slices.DeleteFunc(e.sections, func(s Section) bool { return len(s.Lines) == 0 }),
		})
	}
	return explanations
}

type explainer struct {
	run      StoredRun
	earlier  []StoredRun
	price    *convert.Price
	sections []Section
}

func (e *explainer) section(title string) {
	e.sections = append(e.sections, Section{Title: title})
}

// line adds a line to the last section, unless it has no value.
func (e *explainer) line(label string, words ...string) {
	if value := strings.Join(words, " "); value != "" {
		last := &e.sections[len(e.sections)-1]
		last.Lines = append(last.Lines, Line{Label: label, Value: value})
	}
}

// number prints eight significant digits, with no exponent.
func number[T uint32 | uint64 | int64 | float64](x T) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'e', 7, 64), 64)
	if float64(x) >= 1e8 {
		rounded = float64(x)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (e *explainer) record() {
	run := e.run
	e.section("What the scheduler said")
	e.line("name", run.Name)
	e.line("user", run.User)
	e.line("account", run.Account)
	e.line("partition", run.Partition)
	e.line("state", run.State)
	e.line("submitted", table.Instant(run.Submit))
	if start := int64(run.Start) + run.StartShift; start != 0 {
		e.line("started", table.UnixInstant(start))
	}
	if run.Ended {
		e.line("ended", table.Instant(run.Until))
		e.line("elapsed", number(int64(run.Elapsed)+run.ElapsedShift), "s")
	}
	if run.Suspended > 0 {
		e.line("suspended", number(run.Suspended), "s")
	}
	e.line("nodes", run.Nodes)
	e.line("requested", run.Requested)
	e.line("allocated", run.Allocated)
	e.line("resources", run.ResourceIDs)
}

func (e *explainer) time() {
	run := e.run
	e.section("Time")
	if run.Start == 0 {
		e.line("counted", "nothing: the run never started")
		return
	}
	from, to := table.UnixInstant(int64(run.Start)), table.Instant(run.Until)
	e.line("counted", number(run.Elapsed), "s, from", from, "to", to)
	switch {
	case run.StartShift != 0 && int64(run.Start) == run.Submit.Unix():
		e.line("start", "is the submit time: the time before it belongs to the run before a resize")
	case run.StartShift != 0:
		e.line("start", "is the end less the elapsed and suspended time")
	}
	if !run.Ended {
		e.line("end", "is not known yet, so the run counts as far as it was seen")
	}
}

func (e *explainer) rates() {
	epoch := e.price.Epoch
	e.section("Rates in force at its start")
	if epoch.BillingIsGPU {
		e.line("billing", "counts GPUs, by the site file")
	}
	for _, timeline := range []struct {
		name     string
		snapshot *schemas.Snapshot
	}{{"weights", epoch.Weights}, {"flags", epoch.Flags}, {"nodes", epoch.Nodes}} {
		if s := timeline.snapshot; s == nil {
			e.line(timeline.name, "no snapshot")
		} else {
			e.line(timeline.name, "snapshot of", table.UnixInstant(s.Since), "from", cmp.Or(s.Source, s.Origin.Word()))
		}
	}
	if partition := e.price.Bill.Partition; partition != nil {
		e.line("partition", cmp.Or(partition.Name, "any"))
	}
	e.line("RGU scale", epoch.RGU.Scale)
}

func (e *explainer) gpus() {
	e.section("GPUs")
	for _, h := range e.price.Holdings {
		label := number(h.Count) + " × " + cmp.Or(h.Label, "no type")
		if h.FromNodes {
			label += " (from its nodes)"
		}
		switch {
		case h.RGU > 0:
			e.line(label, h.Model+", by", h.NamedBy+";", number(h.RGU), "RGU each")
		case h.Model != "":
			e.line(label, h.Model+", by", h.NamedBy+"; the scale has no value for it")
		case len(h.Candidates) > 0:
			e.line(label, "unknown: it may be", strings.Join(h.Candidates, " or "))
		default:
			e.line(label, "unknown, after asking", h.NamedBy)
		}
	}
}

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

func (e *explainer) bill() {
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

func (e *explainer) figures() {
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

func (e *explainer) notes() {
	e.section("Notes")
	ofRecord := schemas.Notes(e.run.NoteBits) &
		(schemas.NoteOpenPastLimit | schemas.NoteRunaway | convert.RecordNotes)
	for _, code := range (e.price.Notes | ofRecord).Codes() {
		e.line(code.Code, code.Meaning)
	}
}
