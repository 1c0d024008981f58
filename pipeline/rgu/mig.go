package rgu

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// Profile is the size of a MIG instance. The zero value is a whole GPU.
type Profile struct{ Slices, MemoryGB int }

var profilePattern = regexp.MustCompile(`(?i)(?:^|[^a-z0-9])([1-7])g[._]([1-9]\d{0,2})gb`)

// SplitMIG separates a name such as "a100_3g.20gb" or "A100-SXM4-40GB : 3g.20gb"
// into that of the whole GPU, which may be empty, and a profile.
func SplitMIG(label string) (whole string, profile Profile) {
	match := profilePattern.FindStringSubmatchIndex(label)
	if match == nil {
		return label, Profile{}
	}
	profile.Slices, _ = strconv.Atoi(label[match[2]:match[3]])
	profile.MemoryGB, _ = strconv.Atoi(label[match[4]:match[5]])
	whole, _, _ = strings.Cut(label[:match[0]], ":")
	return strings.TrimRight(whole, " _-"), profile
}

// Of returns the name of this instance of a model.
func (p Profile) Of(model string) string {
	if p == (Profile{}) {
		return model
	}
	return fmt.Sprintf("%s : %dg.%dgb", model, p.Slices, p.MemoryGB)
}

// usualSlices is the compute slices of most GPUs with MIG. It is taken for a model that a site has added.
const usualSlices = 7

// share is the part of the model's worth that an instance has, or 0 if the model has no such instance or its memory
// is unknown.
func (m model) share(p Profile) float64 {
	switch {
	case p == Profile{}:
		return 1
	case p.Slices > m.migSlices || float64(p.MemoryGB) > m.memoryGB:
		return 0
	}
	return max(float64(p.Slices)/float64(m.migSlices), float64(p.MemoryGB)/m.memoryGB)
}

// memoryEighths gives, by a GPU's slices and then an instance's, how many eighths of the memory the instance may have.
var memoryEighths = map[int]map[int][]float64{
	7: {1: {1, 2}, 2: {2}, 3: {4}, 4: {4}, 7: {8}},
	4: {1: {2}, 2: {4}, 4: {8}},
}

// profiles returns the model's instances of so many slices.
func (m model) profiles(slices int) (profiles []Profile) {
	for _, eighths := range memoryEighths[m.migSlices][slices] {
		if m.memoryGB > 0 {
			profiles = append(profiles, Profile{slices, int(math.Round(m.memoryGB * eighths / 8))})
		}
	}
	return profiles
}

// offers reports whether the model has a profile. Profiles' names round their memory, hence the tolerance.
func (m model) offers(p Profile) bool {
	for _, eighths := range memoryEighths[m.migSlices][p.Slices] {
		if math.Abs(float64(p.MemoryGB)*8/eighths-m.memoryGB) <= m.memoryGB/20 {
			return true
		}
	}
	return false
}
