package acceptance

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sources"
	"github.com/sluice-hpc/sluice/sources/input"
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

// TestTheDocsFilesAreAccepted reads the site files and the lists that the pages show, as apply and load do.
func TestTheDocsFilesAreAccepted(t *testing.T) {
	for _, b := range blocks(t, "csv", "yaml") {
		var change settings.Change
		var err error
		if b.language == "yaml" {
			change, err = applying(b.text)
		} else {
			change, err = loading(b.text)
		}
		if err == nil {
			_, err = change.Preview(rates.NewBook())
		}
		assert.NoError(t, err, "%s:\n%s", b.page, b.text)
	}
}

func applying(text string) (change settings.Change, err error) {
	file, err := sources.ReadSite(strings.NewReader(text))
	if err != nil {
		return change, err
	}
	change, _, err = settings.Apply(rates.NewBook(), file, "site.yaml")
	if len(file.Clusters) == 0 && len(file.Notices.Rules) > 0 { // Notices alone give nothing to apply.
		err = nil
	}
	return change, cmp.Or(err, settings.CheckPrices(rates.NewBook(), file, nil), notify.CheckTemplates(file.Notices))
}

func loading(text string) (change settings.Change, err error) {
	event, options := new(schemas.SiteEvent), input.Options{Zone: time.UTC}
	if strings.HasPrefix(text, "account,") {
		event.Awards, err = sources.ReadAwards("-", strings.NewReader(text), options)
	} else {
		event.People, err = sources.ReadPeople("-", strings.NewReader(text), options)
	}
	return settings.Change{Events: []settings.Event{{Site: event}}}, err
}
