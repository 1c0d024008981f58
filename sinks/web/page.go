package web

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"

	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var (
	//go:embed page.html
	pageMarkup string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	pageScript string

	pageTemplate = view.Template(pageMarkup)
	// The style and the script are part of each page, allowed by their hashes. So a
	// page is one request, and no file has to be served without a credential.
	contentPolicy = view.Policy(view.CSS+pageStyle) + "; script-src " + view.Hash(pageScript) +
		"; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)

// page is all that the template shows.
type page struct {
	view.Sheet
	Menu []view.Link
	// Viewer names who is looking, unless they hold the token.
	Viewer     string
	CanSignOut bool
	// Tabs lead to the page's siblings.
	Tabs     []view.Link
	Controls *controls
	Problem  string
	// SignIn, if set, makes this the sign-in form, and is where it leads.
	SignIn string
	// Live pages refresh themselves.
	Live bool
}

func (page) Style() template.CSS { return template.CSS(view.CSS + pageStyle) }
func (page) Script() template.JS { return template.JS(pageScript) }

func (s *Server) render(w http.ResponseWriter, status int, p *page) {
	var out bytes.Buffer
	if err := pageTemplate.Execute(&out, p); err != nil {
		s.Log.Error("a page could not be laid out", "error", err)
		http.Error(w, "the page could not be laid out", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_, _ = out.WriteTo(w) // It fails only if the visitor has gone.
}
