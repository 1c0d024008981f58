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

// share is the part of a GPU's worth that the instance has, or 0 if the GPU's
// memory is unknown or too small for it.
func (p Profile) share(memoryGB float64) float64 {
	if p == (Profile{}) {
		return 1
	}
	if float64(p.MemoryGB) > memoryGB {
		return 0
	}
	return max(float64(p.Slices)/7, float64(p.MemoryGB)/memoryGB)
}

// memoryEighths is how much of a GPU's memory goes with a number of slices.
var memoryEighths = map[int][]float64{1: {1, 2}, 2: {2}, 3: {4}, 4: {4}, 7: {8}}

// offeredBy reports whether a GPU of that memory has the profile. Profiles'
// names round their memory, hence the tolerance.
func (p Profile) offeredBy(memoryGB float64) bool {
	for _, eighths := range memoryEighths[p.Slices] {
		if math.Abs(float64(p.MemoryGB)*8/eighths-memoryGB) <= memoryGB/20 {
			return true
		}
	}
	return false
}
