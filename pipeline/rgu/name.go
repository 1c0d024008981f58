package rgu

import (
	"regexp"
	"strconv"
	"strings"
)

// name is what a label, a driver's name or a model's name says of a GPU.
type name struct {
	family   string  // "a100", "rtx2080ti"
	form     string  // "pcie", "sxm", "nvl"; empty if not said
	memoryGB float64 // 0 if not said
}

var (
	word       = regexp.MustCompile(`[a-z0-9]+`)
	memoryWord = regexp.MustCompile(`^(\d+)gb?$`)
	formWord   = regexp.MustCompile(`^(pcie|nvl|sxm)\d?$`)
	// Drivers and labels disagree on whether these families start with "RTX".
	optionalRTX = regexp.MustCompile(`^rtx(a\d{4}|[2-5]0[5-9]0.*)$`)
)

func parseName(text string) name {
	var n name
	for _, w := range word.FindAllString(strings.ToLower(text), -1) {
		switch memory, form := memoryWord.FindStringSubmatch(w), formWord.FindStringSubmatch(w); {
		case memory != nil:
			n.memoryGB, _ = strconv.ParseFloat(memory[1], 64)
		case form != nil:
			n.form = form[1]
		case w == "hbm3" && n.form == "": // how the driver names the H100 SXM5
			n.form = "sxm"
		case strings.Contains(" nvidia tesla geforce quadro amd instinct gpu mig ", " "+w+" "):
		default:
			n.family += w
		}
	}
	n.family = optionalRTX.ReplaceAllString(n.family, "$1")
	return n
}

// fits reports whether nothing that the label says contradicts the model.
func (label name) fits(model name) bool {
	return label.family == model.family &&
		(label.form == "" || model.form == "" || label.form == model.form) &&
		(label.memoryGB == 0 || model.memoryGB == 0 || label.memoryGB == model.memoryGB)
}
