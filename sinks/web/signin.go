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
		// The form's address is relative, so it works only at the depth of the pages.
		if s.Dashboard != nil && strings.Count(r.URL.Path, "/") == 1 && r.URL.Path != "/metrics" {
			s.askToSignIn(w, r, ownPageOrHome("."+r.URL.RequestURI()), "")
			return
		}
		api.Problem{
			Status:  http.StatusUnauthorized,
			Message: "send a valid token in the header Authorization: Bearer TOKEN; `sluice token` prints one",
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

func ownPageOrHome(address string) string {
	if ownPage.MatchString(address) {
		return address
	}
	return "./"
}

// signIn takes two steps: it sends the browser to a new private path, and sets the cookie there.
func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	next, token := ownPageOrHome(r.FormValue("next")), r.FormValue("token")
	switch {
	case token == "":
		s.askToSignIn(w, r, next, "")
	case !s.Access.IsToken(token):
		s.askToSignIn(w, r, next, "That is not a token of this server, or it has been revoked.")
	case !auth.IsPrivatePathFor(auth.PrivatePathOf(r), token):
		path := auth.NewPrivatePath(token) + "/sign-in"
		if auth.PrivatePathOf(r) != "" {
			path = "../" + path
		}
		w.Header().Set("Location", address(path, r.URL.Query()))
		w.WriteHeader(http.StatusTemporaryRedirect) // The browser sends its form again.
	default:
		s.afterChangingSession(w, s.Access.StartSession(w, r, token), next)
	}
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	s.afterChangingSession(w, s.Access.EndSession(w, r), "./")
}

func (s *Server) afterChangingSession(w http.ResponseWriter, err error, next string) {
	if err == nil {
		redirect(w, next)
		return
	}
	s.Log.Error("the data folder cannot keep sessions", "error", err)
	http.Error(w, "The server cannot write to its data folder. Its log has the cause.", http.StatusInternalServerError)
}

func (s *Server) askToSignIn(w http.ResponseWriter, r *http.Request, next, fault string) {
	s.render(w, r, http.StatusUnauthorized, &page{Sheet: view.Sheet{Title: "Sign in"}, SignIn: next, Problem: fault})
}
