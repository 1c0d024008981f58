package rates

import (
	"slices"
	"strings"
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
	return func(name string) string {
		i := slices.IndexFunc(known, func(other string) bool { return strings.EqualFold(name, other) })
		if i < 0 || slices.Contains(known, name) {
			return name
		}
		return known[i]
	}
}
