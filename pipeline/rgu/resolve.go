package rgu

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// GPU is what a name resolved to.
type GPU struct {
	// Model is empty if the name fits no model, or several of different worth.
	Model string
	// RGU is 0 if the model is unknown or the scale has no value for it.
	RGU float64
	// Watts is the rated power, or a MIG instance's part of it. It is 0 if the models that fit differ in it.
	Watts float64
	// Candidates are the whole models that the name fits. The caller must not alter the list.
	Candidates []string
}

// Resolve looks up, at a time, a name that is meant as a model's, such as one in the site file. A name from the
// catalogue stands for that model alone.
func (t *Table) Resolve(modelName string, at int64) GPU {
	return t.resolve(question{name: modelName, at: at})
}

// ResolveLabel looks up a site's label or a driver's name at a time. Sites use some labels, such as "rtx6000", for
// several models, so these stay unknown even though one model has that very name.
func (t *Table) ResolveLabel(label string, at int64) GPU {
	return t.resolve(question{name: label, at: at, isLabel: true})
}

type question struct {
	name    string
	at      int64
	isLabel bool
}

// mostAnswers bounds the answers that a table remembers. A site has a few labels for each change of its rates.
const mostAnswers = 1 << 12

// resolve remembers its answers, since every new shape of job asks about the same few names.
func (t *Table) resolve(q question) GPU {
	t.mu.Lock()
	defer t.mu.Unlock()
	if gpu, known := t.answers[q]; known {
		return gpu
	}
	q.name = strings.Clone(q.name) // the caller may reuse its memory
	whole, profile := SplitMIG(q.name)
	var models []model
	if !q.isLabel {
		models = t.named(whole)
	}
	if len(models) == 0 {
		models = t.labelled(whole)
	}
	if len(t.answers) >= mostAnswers {
		clear(t.answers)
	}
	t.answers[q] = t.agree(whole, offering(models, profile), profile, q.at)
	return t.answers[q]
}

func (t *Table) where(keep func(model) bool) (models []model) {
	for _, m := range t.models {
		if keep(m) {
			models = append(models, m)
		}
	}
	return models
}

// named returns the model that has a title, or else those whose titles the name describes.
func (t *Table) named(whole string) []model {
	if exact := t.where(func(m model) bool { return strings.EqualFold(m.title, whole) }); len(exact) > 0 {
		return exact
	}
	name := parseName(whole)
	return t.where(func(m model) bool { return name.family == m.family && name.allows(m) })
}

func (t *Table) withDriverName(whole string) []model {
	spelled := spelling(whole)
	return t.where(func(m model) bool { return slices.Contains(m.driverNames, spelled) })
}

// labelled returns every model that a label may stand for.
func (t *Table) labelled(whole string) []model {
	if exact := t.withDriverName(whole); len(exact) > 0 {
		return exact
	}
	name := parseName(whole)
	if t.siteFamilies[name.family] { // the site has said what it means by that word
		return t.named(whole)
	}
	return t.where(func(m model) bool {
		return (name.family == m.family || slices.Contains(m.labels, name.family)) && name.allows(m)
	})
}

// offering narrows some models to those that have a MIG profile, if any has it.
func offering(models []model, profile Profile) []model {
	if able := slices.DeleteFunc(slices.Clone(models), func(m model) bool {
		return !m.offers(profile)
	}); len(able) > 0 {
		return able
	}
	return models
}

// agree returns what the models that a name fits have in common.
func (t *Table) agree(whole string, models []model, profile Profile, at int64) GPU {
	if len(models) == 0 {
		return GPU{}
	}
	gpu := GPU{Model: models[0].title, RGU: t.worth(models[0], profile, at)}
	gpu.Watts = models[0].watts * models[0].share(profile)
	sameWorth, sameMemory := true, true
	for _, m := range models {
		if m.watts != models[0].watts {
			gpu.Watts = 0
		}
		gpu.Candidates = append(gpu.Candidates, m.title)
		sameWorth = sameWorth && t.worth(m, profile, at) == gpu.RGU
		sameMemory = sameMemory && m.memoryGB == models[0].memoryGB
	}
	switch family := strings.ToUpper(parseName(whole).family); {
	case len(models) == 1:
	case sameWorth && sameMemory: // only the form factor is open, and it makes no difference
		gpu.Model = fmt.Sprintf("%s-%gGB", family, models[0].memoryGB)
	case sameWorth && gpu.RGU > 0 && t.siteFamilies[models[0].family]: // the site has one value for all sizes
		gpu.Model = family
	default:
		return GPU{Candidates: gpu.Candidates}
	}
	gpu.Model = profile.Of(gpu.Model)
	return gpu
}

func (t *Table) worth(m model, profile Profile, at int64) float64 {
	return cmp.Or(t.valueAt(profile.Of(m.title), at), t.valueAt(m.title, at)*m.share(profile))
}

var (
	// Sites mark the larger of two sizes with a suffix that no maker uses.
	sizeSuffix = regexp.MustCompile(`(?i)(\d)[-_ ]?(?:x?l|big|large|small)\b`)
	// Some name a MIG instance by its slices alone, as in "a100l.3".
	sliceSuffix = regexp.MustCompile(`^(.+)\.([1-7])$`)
)

// Suggest returns the models that a label may mean, for a person to choose from. It is looser than ResolveLabel:
// "v100l" suggests every V100. A word that it does not know may name another product, so it then suggests nothing.
func (t *Table) Suggest(label string) (titles []string) {
	whole, profile := SplitMIG(label)
	sliceCount := 0
	if match := sliceSuffix.FindStringSubmatch(whole); match != nil {
		whole = match[1]
		sliceCount, _ = strconv.Atoi(match[2])
	}
	models := t.labelled(whole)
	if len(models) == 0 {
		models = t.labelled(sizeSuffix.ReplaceAllString(whole, "$1"))
	}
	for _, m := range offering(models, profile) {
		if sliceCount == 0 {
			titles = append(titles, m.title)
		}
		for _, instance := range m.profiles(sliceCount) {
			titles = append(titles, instance.Of(m.title))
		}
	}
	return titles
}
