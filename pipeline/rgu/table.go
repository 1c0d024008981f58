// Package rgu says which model a GPU's name stands for, and what that model is
// worth in Reference GPU Units.
package rgu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Table is the catalogue on one scale, with a site's own values. Its answers never change, and it is safe for
// concurrent use.
type Table struct {
	Scale  string
	models []model
	// values are by model or instance, in order of time.
	values map[string][]Value
	// siteFamilies are those of the names that the site gives a value.
	siteFamilies map[string]bool

	mu      sync.Mutex
	answers map[question]GPU
}

// Value is what a model is worth in [Since, Until), in Unix seconds.
type Value struct {
	Model        string
	RGU          float64
	Since, Until int64
	FromSite     bool
}

// New builds a site's table.
func New(settings site.RGUSettings) (*Table, error) {
	t := &Table{
		Scale: cmp.Or(settings.Scale, DefaultScale), models: slices.Clip(catalogue),
		values: map[string][]Value{}, siteFamilies: map[string]bool{}, answers: map[question]GPU{},
	}
	scale, known := scales[t.Scale]
	if !known {
		return nil, fmt.Errorf("scale %q is none of %s", t.Scale, strings.Join(Scales(), ", "))
	}
	for _, m := range catalogue {
		if value := scale(m.spec); value > 0 {
			t.values[m.title] = []Value{{Model: m.title, RGU: value}}
		}
	}
	for _, own := range settings.Models {
		if err := t.addOwn(own); err != nil {
			return nil, fmt.Errorf("model %q: %w", own.Model, err)
		}
	}
	for _, values := range t.values {
		slices.SortFunc(values, func(a, b Value) int { return cmp.Compare(a.Since, b.Since) })
		for i := range values {
			values[i].Until = schemas.LatestTime
			if i+1 < len(values) {
				values[i].Until = values[i+1].Since
			}
		}
	}
	return t, nil
}

func (t *Table) addOwn(own site.RGUModel) error {
	since, _, err := site.Span{Since: own.Since}.Bounds(nil)
	if err != nil {
		return err
	}
	whole, profile := SplitMIG(own.Model)
	t.siteFamilies[parseName(whole).family] = true
	fitting := offering(t.named(whole), profile)
	if len(fitting) == 0 {
		fitting = t.withDriverName(whole)
	}
	if len(fitting) == 0 {
		if parseName(whole).family == "" {
			return fmt.Errorf("name the GPU, as in %q", profile.Of("A100-SXM4-40GB"))
		}
		fitting = []model{{title: whole, name: parseName(whole), migSlices: usualSlices}}
		t.models = append(t.models, fitting...)
	}
	// A name such as "A100-40GB" sets the value of every model that it fits.
	for _, m := range fitting {
		title := profile.Of(m.title)
		values := t.values[title]
		if i := slices.IndexFunc(values, func(v Value) bool { return v.Since == since }); i >= 0 {
			if values[i].FromSite {
				return fmt.Errorf("%s has two values from the same date", title)
			}
			values = slices.Delete(values, i, i+1)
		}
		t.values[title] = append(values, Value{Model: title, RGU: own.RGU, Since: since, FromSite: true})
	}
	return nil
}

func (t *Table) valueAt(title string, at int64) float64 {
	for _, value := range t.values[title] {
		if value.Since <= at && at < value.Until {
			return value.RGU
		}
	}
	return 0
}

// Values returns every value, by model and time.
func (t *Table) Values() []Value {
	var all []Value
	for _, title := range slices.Sorted(maps.Keys(t.values)) {
		all = append(all, t.values[title]...)
	}
	return all
}
