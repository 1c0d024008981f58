package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
)

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	return append(paths, filepath.Join(fixture.Root(t), "README.md"))
}

// block is a fenced block of a page.
type block struct{ page, language, text string }

var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```")

// blocks returns the blocks of all pages that are in a language, or all blocks if none is named.
func blocks(t *testing.T, languages ...string) (found []block) {
	for _, path := range pages(t) {
		for _, match := range fenced.FindAllStringSubmatch(read(t, path), -1) {
			if languages == nil || slices.Contains(languages, match[1]) {
				found = append(found, block{filepath.Base(path), match[1], match[2]})
			}
		}
	}
	return found
}

func TestTheDocsSiteFilesApply(t *testing.T) {
	t.Parallel()
	u, applied := newUser(t), 0
	for _, b := range blocks(t, "yaml") {
		if regexp.MustCompile(`(?m)^(clusters|rgu|prices):`).MatchString(b.text) {
			result := u.Run("apply", "--dry-run", u.file("site.yaml", b.text))
			assert.Zero(t, result.Code, "%s: %s", b.page, result.Stderr)
			applied++
		}
	}
	assert.NotZero(t, applied)
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for _, path := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, path), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), match[1]))
			assert.NoError(t, err, path)
		}
	}
}

func TestTheDocsListEveryNote(t *testing.T) {
	page := read(t, filepath.Join(fixture.Root(t), "docs", "accounting.md"))
	for _, note := range schemas.NoteCodes {
		assert.Contains(t, page, "| `"+note.Code+"` |")
	}
}
