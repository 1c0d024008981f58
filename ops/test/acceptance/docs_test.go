package acceptance

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
)

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	guides, err := filepath.Glob(filepath.Join(fixture.Root(t), "docs", "guides", "*.md"))
	require.NoError(t, err)
	return append(append(paths, guides...), filepath.Join(fixture.Root(t), "README.md"))
}

// pageName is a page's path in the repository.
func pageName(t *testing.T, path string) string { return strings.TrimPrefix(path, fixture.Root(t)+"/") }

// block is a fenced block of a page.
type block struct{ page, language, text string }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")

// blocks returns the blocks of all pages that are in a language, or all blocks if none is named.
func blocks(t *testing.T, languages ...string) (found []block) {
	for _, path := range pages(t) {
		for _, match := range fenced.FindAllStringSubmatch(read(t, path), -1) {
			if languages == nil || slices.Contains(languages, match[1]) {
				found = append(found, block{pageName(t, path), match[1], match[2]})
			}
		}
	}
	return found
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	link, heading := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`)
	punctuation := regexp.MustCompile(`[^\w -]`)
	for _, path := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, path), -1) {
			target := filepath.Join(filepath.Dir(path), cmp.Or(match[1], filepath.Base(path)))
			if !assert.FileExists(t, target, path) || match[2] == "" {
				continue
			}
			if !slices.ContainsFunc(heading.FindAllStringSubmatch(read(t, target), -1), func(h []string) bool {
				return match[2] == strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-")
			}) {
				t.Errorf("%s: no heading for %s", path, match[0])
			}
		}
	}
}

func TestTheREADMEListsEveryPage(t *testing.T) {
	readme := read(t, filepath.Join(fixture.Root(t), "README.md"))
	for _, path := range pages(t) {
		if page := pageName(t, path); page != "README.md" && !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README has no link to %s", page)
		}
	}
}

func TestTheDocsListEveryNote(t *testing.T) {
	page := read(t, filepath.Join(fixture.Root(t), "docs", "accounting.md"))
	for _, note := range schemas.NoteCodes {
		assert.Contains(t, page, "| `"+note.Code+"` |")
	}
}
