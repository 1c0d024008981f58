package checks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// Unknown is the runs of a cluster that lack a figure for one reason.
type Unknown struct {
	Cluster  string
	Note     schemas.Notes
	Runs     uint64
	GPUHours float64
	// Remedy may have several lines.
	Remedy string
}

// Code returns the reason as users see it.
func (u Unknown) Code() schemas.NoteCode { return u.Note.Codes()[0] }

// notUnknown are the notes that leave every figure known.
const notUnknown = schemas.NoteBillingMismatch | schemas.NoteInferredRates | schemas.NoteTextAmbiguous | schemas.NoteOpenPastLimit

// Unknowns sorts tallies, which are in order of cluster, by what they leave unknown.
func Unknowns(book *rates.Book, tallies []report.Tally) []Unknown {
	var unknowns []Unknown
	for len(tallies) > 0 {
		cluster := tallies[0].Cluster
		end := slices.IndexFunc(tallies, func(t report.Tally) bool { return t.Cluster != cluster })
		if end < 0 {
			end = len(tallies)
		}
		for bit, code := range schemas.NoteCodes {
			unknown := Unknown{Cluster: cluster, Note: 1 << bit &^ notUnknown, Remedy: code.Remedy}
			var labels []string
			for _, tally := range tallies[:end] {
				if tally.Notes()&unknown.Note != 0 {
					unknown.Runs += tally.Runs
					unknown.GPUHours += tally.GPUHours
					labels = append(labels, strings.Split(tally.GPUType, " + ")...)
				}
			}
			if unknown.Note == schemas.NoteGPUModelUnknown {
				unknown.Remedy += ":\n" + MappingLines(book, cluster, labels)
			}
			if unknown.Runs > 0 {
				unknowns = append(unknowns, unknown)
			}
		}
		tallies = tallies[end:]
	}
	return unknowns
}

// MappingLines returns the site-file lines that would settle some labels. Where
// there is a choice, the model is left for a person to fill in.
func MappingLines(book *rates.Book, cluster string, labels []string) string {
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
