package web

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func sentence(text string) string { return view.Capitalize(text) + "." }

func joinNonEmpty(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

// inSentence spells a column's name for the middle of a sentence.
func inSentence(column string) string {
	title := view.Title(column)
	if len(title) > 1 && title[:2] == strings.ToUpper(title[:2]) {
		return title
	}
	return strings.ToLower(title[:1]) + title[1:]
}

// shortened cuts a long text to so many letters.
func shortened(text string, most int) string {
	if letters := []rune(text); len(letters) > most {
		return string(letters[:most]) + "…"
	}
	return text
}
