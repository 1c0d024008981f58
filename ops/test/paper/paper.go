// Package paper prints pages to PDF in Chromium, and checks what a reader of the print would see.
package paper

import (
	"context"
	"fmt"
	"html"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// papers have their width and height in inches.
var papers = map[string][2]float64{"A4": {8.27, 11.69}, "Letter": {8.5, 11}}

var (
	// shown matches the cells of tables, the headline figures and the facts.
	shown  = regexp.MustCompile(`(?s)<(?:td|dd)\b[^>]*>(.*?)</(?:td|dd)>`)
	tags   = regexp.MustCompile(`<[^>]*>`)
	figure = regexp.MustCompile(`\d+(?:[,.]\d+)*%?`)
	total  = regexp.MustCompile(`(?m)^\s*Total\s.*$`)
)

// RequireEveryFigure prints an HTML file on A4 and on Letter. Each print must have every figure of the file, whole and
// as often as the file does, each total once, and the name and its number on every page. It returns the text of the
// pages by the paper's name.
func (p *Printer) RequireEveryFigure(t *testing.T, path, name string) map[string][]string {
	t.Helper()
	markup, err := os.ReadFile(path)
	require.NoError(t, err)
	var texts []string
	for _, match := range shown.FindAllStringSubmatch(string(markup), -1) {
		texts = append(texts, html.UnescapeString(tags.ReplaceAllString(match[1], " ")))
	}
	wanted := countFigures(strings.Join(texts, "\n"))
	require.NotEmpty(t, wanted, "the page has no figures")
	totals := 0
	for _, text := range texts {
		if strings.TrimSpace(text) == "Total" {
			totals++
		}
	}

	prints := p.print(t, path)
	for paper, pages := range prints {
		all := strings.Join(pages, "\n")
		printed := countFigures(all)
		for text, count := range wanted {
			require.GreaterOrEqual(t, printed[text], count, "%s lacks %s:\n%s", paper, text, all)
		}
		if totals > 0 {
			assert.LessOrEqual(t, len(total.FindAllString(all, -1)), totals, "%s repeats a total", paper)
		}
		for i, text := range pages {
			words := strings.Join(strings.Fields(text), " ")
			assert.Contains(t, words, name, "page %d on %s", i+1, paper)
			assert.Contains(t, words, fmt.Sprintf("Page %d of %d", i+1, len(pages)), paper)
		}
	}
	return prints
}

func countFigures(text string) map[string]int {
	counts := map[string]int{}
	for _, found := range figure.FindAllString(text, -1) {
		counts[found]++
	}
	return counts
}

// print returns the text of each page of an HTML file's print, by the paper's name.
func (p *Printer) print(t *testing.T, path string) map[string][]string {
	t.Helper()
	path, err := filepath.Abs(path)
	require.NoError(t, err)
	require.NoError(t, chromedp.Do(p.tab, chromedp.Navigate((&url.URL{Scheme: "file", Path: path}).String())))
	prints := map[string][]string{}
	for paper, size := range papers {
		sheet := page.PrintToPDFParams{PaperWidth: size[0], PaperHeight: size[1]}
		pdf, err := chromedp.Call(p.tab, page.PrintToPDF, sheet)
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), paper+".pdf")
		require.NoError(t, os.WriteFile(file, pdf.Data, 0o600))
		text, err := exec.CommandContext(t.Context(), "pdftotext", "-layout", file, "-").Output()
		require.NoError(t, err)
		prints[paper] = strings.Split(strings.TrimSuffix(string(text), "\f"), "\f")
	}
	return prints
}

// Printer is a browser that prints one page at a time.
type Printer struct{ tab context.Context }

// NewPrinter starts a browser, which ends with the test.
func NewPrinter(t *testing.T) *Printer {
	_, err := exec.LookPath("pdftotext")
	fixture.Require(t, err == nil, "pdftotext")
	path, err := exec.LookPath("chromium")
	fixture.Require(t, err == nil, "chromium")
	ctx, stop := chromedp.NewExecAllocator(t.Context(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.StartTimeout(time.Minute),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))...)
	t.Cleanup(stop)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	t.Cleanup(cancel)
	// Chromium's sandbox does not work in every container.
	err = chromedp.Do(ctx)
	fixture.Require(t, err == nil, fmt.Sprintf("a chromium that starts (%v)", err))
	return &Printer{ctx}
}
