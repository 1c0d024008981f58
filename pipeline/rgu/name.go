package rgu

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// name is what a label, a driver's name or a model's name says of a GPU.
type name struct {
	// family is all the words that tell one product from another, run together: "a100", "rtx2080ti".
	family   string
	form     string  // "pcie", "sxm", "nvl"; empty if not said
	memoryGB float64 // 0 if not said
}

var (
	word       = regexp.MustCompile(`[a-z0-9]+`)
	memoryWord = regexp.MustCompile(`^(\d{1,4})(gb?)?$`)
	formWord   = regexp.MustCompile(`^(pcie|nvl|sxm)\d?$`)
	// Drivers and labels disagree on whether these families start with "RTX".
	optionalRTX = regexp.MustCompile(`^rtx(a\d{4}(?:ada)?|[2-5]0[5-9]0.*)$`)
)

// fillerWords tell no two models of the catalogue apart.
var fillerWords = []string{
	"nvidia", "tesla", "geforce", "quadro", "amd", "instinct", "intel", "gpu", "mig", "oam", "generation", "edition",
	"hbm2e", "hbm3e",
}

func words(text string) []string { return word.FindAllString(strings.ToLower(text), -1) }

// spelling is a name without its letter case and punctuation, which Slurm changes in a driver's name.
func spelling(text string) string { return strings.Join(words(text), "") }

func parseName(text string) name {
	var n name
	for _, w := range words(text) {
		switch memory, form := memoryWord.FindStringSubmatch(w), formWord.FindStringSubmatch(w); {
		// A bare number is a size only after the model's own number, as in "a100_80".
		case memory != nil && (memory[2] != "" || strings.ContainsAny(n.family, "0123456789")):
			n.memoryGB, _ = strconv.ParseFloat(memory[1], 64)
		case form != nil:
			n.form = form[1]
		case w == "hbm3" && n.form == "": // how the driver names the H100 SXM5
			n.form = "sxm"
		case !slices.Contains(fillerWords, w):
			n.family += w
		}
	}
	n.family = optionalRTX.ReplaceAllString(n.family, "$1")
	return n
}

// allows reports whether the name's form factor and memory, where it gives them, are a model's.
func (n name) allows(m model) bool {
	return (n.form == "" || m.form == "" || n.form == m.form) &&
		(n.memoryGB == 0 || m.memoryGB == 0 || n.memoryGB == m.memoryGB)
}
