package web

import (
	"bytes"
	_ "embed"
	"html/template"
	"net/http"

	"github.com/sluice-hpc/sluice/sinks/web/auth"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

var (
	//go:embed page.html
	pageMarkup string
	//go:embed page.css
	pageStyle string
	//go:embed page.js
	comfortsScript string
	//go:embed session.js
	sessionScript string

	pageScript = comfortsScript + sessionScript

	pageTemplate = view.Template(pageMarkup)
	// The style and the script are part of each page, allowed by their hashes. So a
	// page is one request, and no file has to be served without a credential.
	contentPolicy = "default-src 'none'; img-src data:; style-src " + view.Hash(view.CSS+pageStyle) +
		"; script-src " + view.Hash(pageScript) +
		"; base-uri 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"
)

// page is all that the template shows.
type page struct {
	view.Sheet
	Menu []view.Link
	// Viewer names who is looking, unless they hold the token.
	Viewer string
	// SignedIn says that the request has a session, and PrivatePath is the one that it came under, if any.
	SignedIn    bool
	PrivatePath string
	// Tabs lead to the page's siblings.
	Tabs     []view.Link
	Search   *searchBox
	Controls *controls
	Hints    []hint
	Problem  string
	// SignIn, if set, makes this the sign-in form, and is where it leads.
	SignIn string
	// Live pages refresh themselves.
	Live bool
}

func (page) Style() template.CSS { return template.CSS(view.CSS + pageStyle) }
func (page) Script() template.JS { return template.JS(pageScript) }

func (s *Server) render(w http.ResponseWriter, r *http.Request, status int, p *page) {
	p.SignedIn, p.PrivatePath = s.Access.HasSession(r), auth.PrivatePathOf(r)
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
