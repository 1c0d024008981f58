package web

import (
	"mime"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/chart"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// A chart is downloaded from its page's own address, with a file name such as chart=in-use-and-queued.png.
// So it has the same filters and the same scope as the page.

var notInFileNames = regexp.MustCompile(`[^a-z0-9]+`)

func fileName(title string) string {
	return strings.Trim(notInFileNames.ReplaceAllString(strings.ToLower(title), "-"), "-")
}

func (v *pageRequest) isDownloading(title string) bool {
	return v.download == fileName(title)+".svg" || v.download == fileName(title)+".png"
}

// withDownloads adds the links to a panel's chart, if it has one.
func (v *pageRequest) withDownloads(p view.Panel) view.Panel {
	if p.Plotted == nil {
		return p
	}
	for _, format := range []string{"png", "svg"} {
		p.Sources = append(slices.Clip(p.Sources), view.Link{
			Text: strings.ToUpper(format), URL: v.selfLink("chart", fileName(p.Title)+"."+format), Download: true,
		})
	}
	return p
}

// sendChart answers with the chart that was asked for. It writes nothing if it fails.
func (v *pageRequest) sendChart(w http.ResponseWriter) error {
	i := slices.IndexFunc(v.page.Panels, func(p view.Panel) bool { return p.Plotted != nil })
	if i < 0 {
		return api.NotFound("this page has no such chart")
	}
	slide := v.slide(v.page.Panels[i])
	draw, mediaType := slide.PNG, "image/png"
	if path.Ext(v.download) == ".svg" {
		draw, mediaType = slide.SVG, "image/svg+xml"
	}
	image, err := draw()
	if err != nil {
		return err
	}
	name := joinNonEmpty("-", fileName(shortened(v.page.Title, 40)), v.download)
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	_, _ = w.Write(image) // It fails only if the visitor has gone.
	return nil
}

// slide puts around a chart all that its page says of it, since the image will be shown without the page.
func (v *pageRequest) slide(p view.Panel) chart.Slide {
	slide, subtitle := chart.Slide{Chart: *p.Plotted, Title: p.Title}, []string{v.page.Lead}
	if v.page.Kind != "" {
		slide.Title += ": " + v.page.Title
	}
	for _, chip := range v.chips() {
		subtitle = append(subtitle, chip.Text)
	}
	var footnote []string
	if !v.viewer.Everything && v.route.section != "Awards" {
		footnote = []string{"Only the jobs that " + joinNonEmpty("/", v.viewer.Person, v.viewer.Login) + " may see."}
	}
	if others := v.otherSupervisors(); others != "" {
		footnote = append(footnote, "These are not the totals of "+others+".")
	}
	for _, figure := range v.page.Figures {
		if figure.Label == leftOutLabel && figure.Tone == view.Warn {
			footnote = append(footnote, "Left out: "+figure.Value+" "+figure.Note+".")
		}
	}
	slide.Subtitle = joinNonEmpty("  ·  ", subtitle...)
	slide.Footnote = joinNonEmpty(" ", slices.Concat(footnote, []string{p.Note}, v.page.Uncovered)...)
	return slide
}
