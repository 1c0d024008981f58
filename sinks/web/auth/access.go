// Package auth decides who is asking: by a token, by a session's cookie, or by the word of a sign-on proxy.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// ProxySecretHeader is where a sign-on proxy proves itself. Its address would
// prove nothing: on a login node, everybody can connect from loopback.
const ProxySecretHeader = "Sluice-Proxy-Secret"

// Access says who may see what. The tags are the names of its environment
// variables, less their prefix.
type Access struct {
	// Token gives an administrator's view.
	Token string `env:"TOKEN"`

	// ProxySecret turns on trust in a single sign-on proxy.
	ProxySecret string `env:"PROXY_SECRET"`
	// These name the headers in which the proxy gives the visitor's name in the
	// people list, and their login on the clusters. They have no default, because
	// a visitor can set any header that the proxy does not.
	PersonHeader string `env:"PERSON_HEADER"`
	LoginHeader  string `env:"LOGIN_HEADER"`
	// Admins are the visitors who see everything: their logins, or their names if
	// the proxy gives no login.
	Admins []string `env:"ADMINS"`

	// DataDir returns the folder that keeps the tokens and the sessions. It is called only when one is needed.
	DataDir func() (string, error)
}

// Check refuses a proxy that is only half set up.
func (a Access) Check() error {
	named := a.PersonHeader != "" || a.LoginHeader != ""
	switch {
	case a.ProxySecret != "" && !named:
		return errors.New("SLUICE_HTTP_PROXY_SECRET needs SLUICE_HTTP_PERSON_HEADER or SLUICE_HTTP_LOGIN_HEADER, " +
			"to tell who is visiting")
	case a.ProxySecret == "" && (named || len(a.Admins) > 0):
		return errors.New("a sign-on proxy is trusted only with SLUICE_HTTP_PROXY_SECRET, " +
			"which it must send in the header " + ProxySecretHeader)
	case a.ProxySecret != "" && strings.TrimSpace(a.ProxySecret) == strings.TrimSpace(a.Token):
		return errors.New("SLUICE_HTTP_PROXY_SECRET must differ from the token")
	}
	return nil
}

// Identify is the one place that decides who is asking. Every query then takes
// its scope from the viewer, in report.Reader.Prepare.
func (a Access) Identify(r *http.Request) (viewer report.Viewer, known bool) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if strings.EqualFold(scheme, "Bearer") {
		if viewer, known = a.holderOf(tokenDigest(token)); known {
			return viewer, true
		}
	}
	if _, viewer, known = a.sessionOf(r); known {
		return viewer, true
	}
	// A secret from a file may end in a newline, which no header can.
	if !matches(soleValue(r, ProxySecretHeader), strings.TrimSpace(a.ProxySecret)) {
		return report.Viewer{}, false
	}
	viewer = report.Viewer{Person: soleValue(r, a.PersonHeader), Login: soleValue(r, a.LoginHeader)}
	name := viewer.Login
	if a.LoginHeader == "" {
		name = viewer.Person
	}
	viewer.Everything = name != "" && slices.Contains(a.Admins, name)
	return viewer, viewer != report.Viewer{}
}

// soleValue returns a header's value, or nothing if the header is repeated. That happens when a proxy appends its
// value to one that the visitor sent, and then neither can be trusted.
func soleValue(r *http.Request, header string) string {
	if values := r.Header.Values(header); len(values) == 1 {
		return values[0]
	}
	return ""
}

// matches compares in constant time. An unset secret matches nothing.
func matches(given, secret string) bool {
	a, b := sha256.Sum256([]byte(given)), sha256.Sum256([]byte(secret))
	return subtle.ConstantTimeCompare(a[:], b[:]) == 1 && secret != ""
}

type viewerKey struct{}

// WithViewer returns the request with its viewer attached.
func WithViewer(r *http.Request, viewer report.Viewer) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), viewerKey{}, viewer))
}

// ViewerOf returns the viewer that WithViewer attached, or else one who sees nothing.
func ViewerOf(r *http.Request) report.Viewer {
	viewer, _ := r.Context().Value(viewerKey{}).(report.Viewer)
	return viewer
}
