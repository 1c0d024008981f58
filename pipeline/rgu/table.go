// Package rgu says which model a GPU's name stands for, and what that model is
// worth in Reference GPU Units.
package rgu

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// Table is the catalogue on one scale, with a site's own values. It does not
// change once it is built.
type Table struct {
	Scale  string
	models []model
	// values are by model or instance, in order of time.
	values map[string][]Value
}

type model struct {
	title string
	name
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
	t := &Table{Scale: cmp.Or(settings.Scale, DefaultScale), values: map[string][]Value{}}
	scale, known := scales[t.Scale]
	if !known {
		return nil, fmt.Errorf("scale %q is none of %s", t.Scale, strings.Join(slices.Sorted(maps.Keys(scales)), ", "))
	}
	for _, s := range catalogue {
		m := model{s.name, parseName(s.name)}
		m.memoryGB = s.memoryGB
		t.models = append(t.models, m)
		if value := scale(s); value > 0 {
			t.values[s.name] = []Value{{Model: s.name, RGU: value}}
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
	fitting := t.fitting(whole, profile)
	if len(fitting) == 0 {
		if parseName(whole).family == "" {
			return fmt.Errorf("name the GPU, as in %q", profile.Of("A100-SXM4-40GB"))
		}
		fitting = []model{{whole, parseName(whole)}}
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

// fitting returns the models that a name may stand for.
func (t *Table) fitting(whole string, profile Profile) []model {
	label := parseName(whole)
	var all, offering []model
	for _, m := range t.models {
		if strings.EqualFold(m.title, whole) {
			return []model{m}
		}
		if label.fits(m.name) {
			all = append(all, m)
			if profile.offeredBy(m.memoryGB) {
				offering = append(offering, m)
			}
		}
	}
	if len(offering) > 0 {
		return offering
	}
	return all
}

// GPU is what a name resolved to.
type GPU struct {
	// Model is empty if the name fits no model, or several of different worth.
	Model string
	// RGU is 0 if the model is unknown or the scale has no value for it.
	RGU float64
	// Candidates are the whole models that the name fits.
	Candidates []string
}

// Resolve looks up a model's name, a driver's name or a label at a time.
func (t *Table) Resolve(label string, at int64) GPU {
	whole, profile := SplitMIG(label)
	fitting := t.fitting(whole, profile)
	if len(fitting) == 0 {
		return GPU{}
	}
	gpu := GPU{Model: profile.Of(fitting[0].title), RGU: t.worth(fitting[0], profile, at)}
	agree := true
	for _, m := range fitting {
		gpu.Candidates = append(gpu.Candidates, m.title)
		agree = agree && t.worth(m, profile, at) == gpu.RGU && m.memoryGB == fitting[0].memoryGB
	}
	switch {
	case !agree:
		gpu.Model, gpu.RGU = "", 0
	case len(fitting) > 1: // only the form factor is open, and it makes no difference
		gpu.Model = profile.Of(fmt.Sprintf("%s-%gGB", strings.ToUpper(fitting[0].family), fitting[0].memoryGB))
	}
	return gpu
}

func (t *Table) worth(m model, profile Profile, at int64) float64 {
	return cmp.Or(t.valueAt(profile.Of(m.title), at), t.valueAt(m.title, at)*profile.share(m.memoryGB))
}

func (t *Table) valueAt(title string, at int64) float64 {
	for _, value := range t.values[title] {
		if value.Since <= at && at < value.Until {
			return value.RGU
		}
	}
	return 0
}

// Suggest returns the models that a label may mean, for a person to choose from.
// It is looser than Resolve: "v100l" suggests every V100.
func (t *Table) Suggest(label string) []string {
	whole, profile := SplitMIG(label)
	var titles []string
	for family := parseName(whole).family; len(titles) == 0 && family != ""; family = family[:len(family)-1] {
		for _, m := range t.fitting(whole, profile) {
			titles = append(titles, m.title)
		}
		if last := family[len(family)-1]; last >= '0' && last <= '9' {
			break // another number is another GPU
		}
		whole = family[:len(family)-1]
	}
	return titles
}

// Values returns every value, by model and time.
func (t *Table) Values() []Value {
	var all []Value
	for _, title := range slices.Sorted(maps.Keys(t.values)) {
		all = append(all, t.values[title]...)
	}
	return all
}
