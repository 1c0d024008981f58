package web

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const maxFormBytes = 64 << 10

// SignInLink returns the link that signs a browser in to the server at a URL.
func SignInLink(server, token string) string {
	return strings.TrimSuffix(server, "/") + "/sign-in?token=" + url.QueryEscape(token)
}

// requireViewer passes on only the requests that have a credential. Browsers get the sign-in form instead.
func (s *Server) requireViewer(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if viewer, known := s.Access.Identify(r); known {
			next.ServeHTTP(w, auth.WithViewer(r, viewer))
			return
		}
		w.Header().Set("WWW-Authenticate", "Bearer")
		if s.Dashboard != nil && !strings.HasPrefix(r.URL.Path, api.Root) && r.URL.Path != "/metrics" {
			s.askToSignIn(w, "."+r.URL.RequestURI(), "")
			return
		}
		api.Problem{
			Status:  http.StatusUnauthorized,
			Message: "send the token in the header Authorization: Bearer TOKEN; `sluice token` prints it",
		}.Write(w)
	})
}

func requireAdministrator(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !auth.ViewerOf(r).Everything {
			api.ProblemOf(report.ErrForbidden).Write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// ownPage matches the addresses of this server's pages, the only ones that signing in may lead to.
var ownPage = regexp.MustCompile(`^\./[a-z-]*(\?[!-~]*)?$`)

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	next := r.FormValue("next")
	if !ownPage.MatchString(next) {
		next = "./"
	}
	if !s.Access.IsToken(r.FormValue("token")) {
		s.askToSignIn(w, next, "That is not the token.")
		return
	}
	s.Access.StartSession(w, r)
	redirect(w, next)
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	s.Access.EndSession(w, r)
	redirect(w, "./")
}

func (s *Server) askToSignIn(w http.ResponseWriter, next, fault string) {
	s.render(w, http.StatusUnauthorized, &page{Sheet: view.Sheet{Title: "Sign in"}, SignIn: next, Problem: fault})
}
