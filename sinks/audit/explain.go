package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Explain lays out the working for each run of a job, oldest first, with times in a zone.
// What a run held and was billed comes from the conversion itself, and is not worked out again here.
func Explain(book *rates.Book, cluster string, runs []StoredRun, zone *time.Location) []Explanation {
	converter := convert.New(book)
	var explanations []Explanation
	for i, run := range runs {
		e := worksheet{run: run, earlier: runs[:i], zone: zone, price: converter.Explain(cluster, run.pricedJob())}
		e.record()
		e.time()
		if run.Start != 0 {
			e.rates()
			e.gpus()
			e.bill()
			e.figures()
			e.hours()
			e.cost(cluster, book.Prices, converter.Costs)
		}
		e.notes()
		title := fmt.Sprintf("Job %d on %s", run.JobID, cluster)
		if run.ArrayID != 0 && run.Task >= 0 {
			title += fmt.Sprintf(" (task %d of array %d)", run.Task, run.ArrayID)
		}
		explanations = append(explanations, Explanation{
			Key: run.Key(), Title: fmt.Sprintf("%s, run %d of %d", title, i+1, len(runs)),
			Sections: slices.DeleteFunc(e.sections, func(s Section) bool { return len(s.Lines) == 0 }),
		})
	}
	return explanations
}

// worksheet gathers the sections that explain one run.
type worksheet struct {
	run      StoredRun
	earlier  []StoredRun
	zone     *time.Location
	price    *convert.Price
	sections []Section
}

func (e *worksheet) section(title string) {
	e.sections = append(e.sections, Section{Title: title})
}

// line adds a line to the last section, unless it has no value.
func (e *worksheet) line(label string, words ...string) {
	if value := strings.Join(words, " "); value != "" {
		last := &e.sections[len(e.sections)-1]
		last.Lines = append(last.Lines, Line{Label: label, Value: value})
	}
}

func (e *worksheet) instant(unix int64) string { return table.Instant(time.Unix(unix, 0).In(e.zone)) }

// number prints eight significant digits, with no exponent.
func number[T uint32 | uint64 | int64 | float64](x T) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(float64(x), 'e', 7, 64), 64)
	if float64(x) >= 1e8 {
		rounded = float64(x)
	}
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

func (e *worksheet) record() {
	run := e.run
	e.section("What the scheduler said")
	if schemas.Notes(run.NoteBits)&schemas.NoteTextAmbiguous == 0 { // It might be the text of another field.
		e.line("name", run.Name)
	}
	e.line("user", run.User)
	e.line("account", run.Account)
	e.line("partition", run.Partition)
	e.line("state", run.State)
	e.line("submitted", e.instant(run.Submit.Unix()))
	if start := int64(run.Start) + run.StartShift; start != 0 {
		e.line("started", e.instant(start))
	}
	if run.Ended {
		e.line("ended", e.instant(run.Until.Unix()))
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

func (e *worksheet) time() {
	run := e.run
	e.section("Time")
	if run.Start == 0 {
		e.line("counted", "nothing: the run never started")
		return
	}
	from, to := e.instant(int64(run.Start)), e.instant(run.Until.Unix())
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

func (e *worksheet) rates() {
	epoch := e.price.Epoch
	e.section("Rates in force at its start")
	if epoch.BillingIsGPU {
		e.line("billing", "counts GPUs, by the site file")
	}
	firstUse := map[string]string{}
	for _, timeline := range []struct {
		name     string
		snapshot *schemas.Snapshot
	}{{"weights", epoch.Weights}, {"flags", epoch.Flags}, {"nodes", epoch.Nodes}} {
		s := timeline.snapshot
		if s == nil {
			e.line(timeline.name, "no snapshot")
			continue
		}
		words := "snapshot of " + e.instant(s.Since) + " from " + cmp.Or(withoutFolders(s.Source), s.Origin.Word())
		if first, repeated := firstUse[words]; repeated {
			e.line(timeline.name, "the same snapshot as the", first)
		} else {
			firstUse[words] = timeline.name
			e.line(timeline.name, words)
		}
	}
	if partition := e.price.Bill.Partition; partition != nil {
		e.line("partition", cmp.Or(partition.Name, "any"))
	}
	e.line("RGU scale", epoch.RGU.Scale)
}

// withoutFolders shortens a list of files to their names. Their folders are long, and not for every reader to see.
func withoutFolders(source string) string {
	names := strings.Split(source, ", ")
	for i, name := range names {
		names[i] = name[strings.LastIndex(name, "/")+1:]
	}
	return strings.Join(names, ", ")
}

func (e *worksheet) gpus() {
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

func (e *worksheet) notes() {
	e.section("Notes")
	ofRecord := schemas.Notes(e.run.NoteBits) &
		(schemas.NoteOpenPastLimit | schemas.NoteRunaway | convert.RecordNotes)
	for _, code := range (e.price.Notes | ofRecord).Codes() {
		e.line(code.Code, code.Meaning)
	}
}
