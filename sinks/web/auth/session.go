package auth

import (
	"crypto/rand"
	"net"
	"net/http"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
)

const (
	sessionLength = 30 * 24 * time.Hour
	cookieName    = "sluice-session"
)

// session is a browser's sign-in. It holds for as long as the token that opened it does.
type session struct {
	TokenDigest string `json:"token_digest"`
	// Port tells apart the servers that share a data folder.
	Port    int       `json:"port"`
	Expires time.Time `json:"expires"`
}

func (a Access) sessions() store[session] { return store[session]{a.DataDir, "sessions"} }

func localPort(r *http.Request) int {
	if address, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr); ok {
		return address.Port
	}
	return 0
}

// sessionOf returns the digest and the viewer of the request's session. Another server of the host may have added
// cookies of the same name, so each is tried.
func (a Access) sessionOf(r *http.Request) (id string, viewer report.Viewer, found bool) {
	for _, cookie := range r.CookiesNamed(cookieName) {
		id = digest(cookie.Value)
		if s, found := a.sessions().get(id); found && s.Port == localPort(r) && time.Now().Before(s.Expires) {
			viewer, found = a.holderOf(s.TokenDigest)
			return id, viewer, found
		}
	}
	return "", viewer, false
}

// HasSession reports whether a request has the cookie of a session that has not ended.
func (a Access) HasSession(r *http.Request) bool {
	_, _, found := a.sessionOf(r)
	return found
}

// setCookie names no path. The browser then keeps the cookie to the folder of the request, which is the session's
// private path as the browser sees it, under whatever prefix a proxy adds.
func setCookie(w http.ResponseWriter, r *http.Request, value string, lasts time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, MaxAge: int(lasts.Seconds()), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // The sign-in link may be opened from another site.
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// StartSession gives a browser the cookie that stands in for a token. The request must be under a private path.
// It also clears away the sessions that have expired.
func (a Access) StartSession(w http.ResponseWriter, r *http.Request, token string) error {
	earlier, err := a.sessions().all()
	if err != nil {
		return err
	}
	for id, s := range earlier {
		if time.Now().After(s.Expires) {
			_ = a.sessions().remove(id) // It is refused all the same.
		}
	}
	secret := rand.Text()
	err = a.sessions().put(digest(secret), session{tokenDigest(token), localPort(r), time.Now().Add(sessionLength)})
	if err == nil {
		setCookie(w, r, secret, sessionLength)
	}
	return err
}

// EndSession makes the request's cookie worthless, and tells the browser to drop it.
func (a Access) EndSession(w http.ResponseWriter, r *http.Request) error {
	if id, _, found := a.sessionOf(r); found {
		if err := a.sessions().remove(id); err != nil {
			return err
		}
	}
	setCookie(w, r, "", -time.Second)
	return nil
}
