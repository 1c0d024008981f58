package table

import (
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"github.com/jedib0t/go-pretty/v6/text"
)

// OneLine is Printable with newlines spelled out too.
func OneLine(s string) string { return Printable(strings.ReplaceAll(s, "\n", `\n`)) }

// Printable spells out control characters other than newlines, and Unicode's own line breaks. A job's name could
// otherwise drive the terminal, or add a line to a mail.
func Printable(s string) string {
	var out strings.Builder
	for _, r := range s {
		if r != '\n' && (unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// unbroken matches a word. A command between backticks is one word, so that it can be copied whole.
var unbroken = regexp.MustCompile("(?:`[^`]*`|\\S)+")

// Wrap breaks the lines that are wider than a width between their words, and keeps their indentation. It leaves alone
// the items of a YAML list, which are there to be pasted. A width of 0 breaks none.
func Wrap(prose string, width int) string {
	lines := strings.Split(prose, "\n")
	for i, line := range lines {
		words := strings.TrimLeft(line, " ")
		if width == 0 || text.StringWidth(line) <= width || strings.HasPrefix(words, "- ") {
			continue
		}
		var wrapped []string
		for _, word := range unbroken.FindAllString(words, -1) {
			if last := len(wrapped) - 1; last >= 0 && text.StringWidth(wrapped[last]+" "+word) <= width {
				wrapped[last] += " " + word
			} else {
				wrapped = append(wrapped, line[:len(line)-len(words)]+word)
			}
		}
		lines[i] = strings.Join(wrapped, "\n")
	}
	return strings.Join(lines, "\n")
}
