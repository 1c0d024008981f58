package web

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/web/view"
)

const (
	sessionLength = 30 * 24 * time.Hour
	maxFormBytes  = 64 << 10
)

// SignInLink returns the link that signs a browser in to the server at base.
func SignInLink(base, token string) string { return base + "/sign-in?token=" + url.QueryEscape(token) }

func (a Access) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs by token, since browsers share cookies between a host's ports.
func (a Access) cookieName() string { return "sluice-" + a.sign("cookie")[:4] }

// A session is its expiry, signed with the token. So the cookie does not hold the
// token, outlives a restart, and ends when the token changes.
func (a Access) session(expires time.Time) string {
	unix := strconv.FormatInt(expires.Unix(), 10)
	return unix + "." + a.sign("session "+unix)
}

func (a Access) hasSession(r *http.Request) bool {
	cookie, err := r.Cookie(a.cookieName())
	if err != nil || a.Token == "" {
		return false
	}
	unix, _, _ := strings.Cut(cookie.Value, ".")
	expires, err := strconv.ParseInt(unix, 10, 64)
	return err == nil && time.Now().Unix() < expires && matches(cookie.Value, a.session(time.Unix(expires, 0)))
}

func (a Access) setCookie(w http.ResponseWriter, r *http.Request, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: a.cookieName(), Value: value, MaxAge: int(lasts.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // a link that someone shares must open
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

var ownPage = regexp.MustCompile(`^\./[a-z-]*(\?[!-~]*)?$`)

func (s *Server) signIn(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxFormBytes)
	next := r.FormValue("next")
	if !ownPage.MatchString(next) {
		next = "./"
	}
	if !matches(strings.TrimSpace(r.FormValue("token")), s.Access.Token) {
		s.askToSignIn(w, next, "That is not the token.")
		return
	}
	s.Access.setCookie(w, r, s.Access.session(time.Now().Add(sessionLength)), sessionLength)
	redirect(w, next)
}

func (s *Server) signOut(w http.ResponseWriter, r *http.Request) {
	s.Access.setCookie(w, r, "", -time.Second)
	redirect(w, "./")
}

func (s *Server) askToSignIn(w http.ResponseWriter, next, fault string) {
	s.render(w, http.StatusUnauthorized, &page{Sheet: view.Sheet{Title: "Sign in"}, SignIn: next, Problem: fault})
}

// redirect keeps the address relative, as all links are, so that a proxy may
// serve the pages under a path of its own.
func redirect(w http.ResponseWriter, address string) {
	w.Header().Set("Location", address)
	w.WriteHeader(http.StatusSeeOther)
}
