package rates

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// Speller returns a function that gives the name of a cluster or a domain in the letter case that the book has it in.
// It leaves any other name as it is.
func (b *Book) Speller() func(name string) string {
	known := b.Clusters()
	for _, name := range known {
		if domain := b.clusters[name].Settings.Domain; domain != "" {
			known = append(known, domain)
		}
	}
	// A cluster that was only imported is known by its changes. Of two spellings, the one in use now goes first.
	var changed []string
	for _, change := range slices.Backward(b.changes) {
		for _, name := range change.Clusters {
			if !slices.Contains(changed, name) {
				changed = append(changed, name)
			}
		}
	}
	known = slices.Concat(b.ConfiguredClusters(), changed, known)
	return func(name string) string { return schemas.KnownSpelling(name, known) }
}
