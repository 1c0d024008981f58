package settings

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/aymanbagabas/go-udiff"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Section is a part of the site file that is published as one event.
type Section struct {
	Event
	// Diff is what it would change, in unified form; empty if nothing.
	Diff string
	// IsNew says that the stream has nothing for the section.
	IsNew bool
}

// Sections sets each section of a site file against what was applied.
func Sections(book *rates.Book, file *site.Site) ([]Section, error) {
	diff := func(name, applied, written string) string {
		return udiff.Unified(name+", as applied", name+", in the file", applied, written)
	}
	rgu, err := site.EncodeYAML(file.RGU)
	if err != nil {
		return nil, err
	}
	// Once any file was applied, its silence on RGUs was a choice of the defaults.
	hasSettings := func(cluster string) bool { return book.Cluster(cluster).SettingsYAML != "" }
	sections := []Section{{
		Event: Event{Site: &schemas.SiteEvent{Rgu: &rgu}},
		IsNew: book.RGUSettings == "" && !slices.ContainsFunc(book.Clusters(), hasSettings),
	}}
	const defaults = "{}\n"
	if rgu != cmp.Or(book.RGUSettings, defaults) {
		sections[0].Diff = diff("rgu", book.RGUSettings, rgu)
	}
	prices, err := publishedPrices(file)
	if err != nil {
		return nil, err
	}
	if prices != "" || book.HasHadPrices {
		sections = append(sections, Section{
			Event: Event{Site: &schemas.SiteEvent{Prices: &prices}},
			Diff:  diff("prices", book.Prices.YAML, prices), IsNew: !book.HasHadPrices,
		})
	}
	if file.Timezone != "" || book.Timezone != "" {
		sections = append(sections, Section{
			Event: Event{Site: &schemas.SiteEvent{Timezone: &file.Timezone}}, IsNew: book.Timezone == "",
			Diff: diff("timezone", cmp.Or(book.Timezone, "UTC")+"\n", cmp.Or(file.Timezone, "UTC")+"\n"),
		})
	}
	for _, name := range slices.Sorted(maps.Keys(file.Clusters)) {
		written, err := site.EncodeYAML(file.Clusters[name].Settings)
		if err != nil {
			return nil, err
		}
		sections = append(sections, Section{
			Event: Event{Cluster: name, Rates: &schemas.RatesEvent{Settings: &written}},
			Diff:  diff("clusters."+name, book.Cluster(name).SettingsYAML, written), IsNew: !hasSettings(name),
		})
	}
	return sections, nil
}

// Apply returns the change that applies a site file, and its diff. If anything differs, the change holds every section,
// so that what the file says still stands when an earlier change is undone.
func Apply(book *rates.Book, file *site.Site, path string) (change Change, diff string, err error) {
	// A file that was cut to nothing must not put the RGU scale back to its default.
	if len(file.Clusters)+len(file.RGU.Models)+len(file.Prices) == 0 && file.RGU.Scale == "" && file.Timezone == "" {
		return change, "", errors.New("it sets nothing; to return to the default scale, name it under rgu")
	}
	sections, err := Sections(book, file)
	change = Change{Kind: schemas.KindApply, Source: path}
	for _, section := range sections {
		change.Events, diff = append(change.Events, section.Event), diff+section.Diff
	}
	if err != nil || diff == "" {
		return Change{}, "", err
	}
	_, err = change.Preview(book)
	return change, diff, err
}
