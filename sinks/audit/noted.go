package audit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// NotedRuns is the runs of a cluster that carry one reason code.
type NotedRuns struct {
	Cluster               string
	Note                  schemas.Notes
	Runs                  uint64
	FirstStart, LastStart int64
	GPUHours              float64
	// Remedy may have several lines.
	Remedy string
}

// Code returns the reason as users see it.
func (n NotedRuns) Code() schemas.NoteCode { return n.Note.Codes()[0] }

// Unknown are the notes that leave a figure unknown.
const Unknown = ^(schemas.NoteBillingMismatch | schemas.NoteInferredRates | convert.RecordNotes |
	schemas.NoteOpenPastLimit | schemas.NoteRunaway | schemas.NoteAllocationTooSmall)

// Noted sums tallies, which are in order of cluster, for each of some notes.
func Noted(book *rates.Book, tallies []Tally, notes schemas.Notes) []NotedRuns {
	var all []NotedRuns
	for _, tallies := range stretches(tallies, func(a, b Tally) bool { return a.Cluster == b.Cluster }) {
		for bit, code := range schemas.NoteCodes {
			n := NotedRuns{Cluster: tallies[0].Cluster, Note: 1 << bit & notes, FirstStart: schemas.LatestTime}
			var labels []string
			for _, tally := range tallies {
				if tally.Notes()&n.Note != 0 {
					n.Runs, n.GPUHours = n.Runs+tally.Runs, n.GPUHours+tally.GPUHours
					n.FirstStart, n.LastStart = min(n.FirstStart, int64(tally.FirstStart)),
						max(n.LastStart, int64(tally.LastStart))
					labels = append(labels, strings.Split(tally.GPUType, " + ")...)
				}
			}
			if n.Remedy = code.RemedyFor(n.Cluster, n.FirstStart); n.Note == schemas.NoteGPUModelUnknown {
				n.Remedy += ":\n" + mappingLines(book, n.Cluster, labels)
			}
			if n.Runs > 0 {
				all = append(all, n)
			}
		}
	}
	return all
}

// mappingLines returns the site-file lines that would settle some labels. Where
// there is a choice, the model is left for a person to fill in.
func mappingLines(book *rates.Book, cluster string, labels []string) string {
	slices.Sort(labels)
	labels = slices.Compact(labels)
	now := book.Cluster(cluster).At(schemas.LatestTime - 1)
	resolved := func(label string) bool { return convert.Name(now, rates.Hosts{}, label).Model != "" }
	if open := slices.DeleteFunc(slices.Clone(labels), resolved); len(open) > 0 {
		labels = open // the others only share runs with these
	}
	lines := fmt.Sprintf("clusters:\n  %s:\n    gpus:", cluster)
	for _, label := range labels {
		choices := "see `sluice rgus`, or add the model under rgu.models"
		if models := book.RGU.Suggest(label); len(models) > 0 {
			choices = "one of " + strings.Join(models, ", ")
		}
		lines += fmt.Sprintf("\n      - {type: %q, model: MODEL}  # %s", label, choices)
	}
	return lines
}

func (a *Audit) checkOpenRuns(context.Context) ([]Finding, error) {
	return a.noted(schemas.NoteOpenPastLimit|schemas.NoteRunaway, 0)
}

func (a *Audit) checkGPUs(ctx context.Context) ([]Finding, error) {
	untracked, err := a.untracked(ctx)
	if err != nil {
		return nil, err
	}
	// Only the scheduler can mend a count that it never took, so that is a notice.
	noted, err := a.noted(schemas.NoteGPUModelUnknown|schemas.NoteGPUTypeUnknown|schemas.NoteNoRGU|
		schemas.NoteResourcesUnknown|schemas.NoteNodeSizeUnknown|schemas.NoteGPUShareUnknown|
		schemas.NoteGPUConsumableUnknown,
		schemas.NoteGPUCountUnknown|schemas.NoteAllocationTooSmall|schemas.NoteRecordUnproven)
	return append(noted, untracked...), err
}

func (a *Audit) checkRates(context.Context) ([]Finding, error) {
	// A partition may well give its GPUs no weight.
	return a.noted(schemas.NoteNoRates|schemas.NoteBillingModeUnknown|schemas.NoteBillingImplausible,
		schemas.NoteNoGPUWeight)
}

// noted turns the runs that carry some reason codes into findings.
func (a *Audit) noted(faults, notices schemas.Notes) ([]Finding, error) {
	tallies, err := a.tallies()
	var findings []Finding
	for _, n := range Noted(a.Book, tallies, faults|notices) {
		findings = append(findings, Finding{
			Cluster: n.Cluster, Fault: n.Note&faults != 0, GPUHours: n.GPUHours, Remedy: n.Remedy,
			Runs: runsBetween(n.FirstStart, n.LastStart, "note", n.Code().Code),
			Cause: fmt.Sprintf("%s that started %s, noted %s: %s",
				table.Counted(n.Runs, "run"), Days(n.FirstStart, n.LastStart), n.Code().Code, n.Code().Meaning),
		})
	}
	return findings, err
}
