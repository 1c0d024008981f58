package auth

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

const sessionLength = 30 * 24 * time.Hour

func (a Access) sign(text string) string {
	mac := hmac.New(sha256.New, []byte(a.Token))
	mac.Write([]byte(text))
	return hex.EncodeToString(mac.Sum(nil))
}

// cookieName differs by token, since browsers share cookies between a host's ports.
func (a Access) cookieName() string { return "sluice-" + a.sign("cookie")[:4] }

// session returns a cookie's value: its expiry, signed with the token. The cookie therefore does not hold the token,
// outlives a restart, and ends when the token changes.
func (a Access) session(expires time.Time) string {
	unix := strconv.FormatInt(expires.Unix(), 10)
	return unix + "." + a.sign("session "+unix)
}

// HasSession reports whether a request has the cookie of a session that has not ended.
func (a Access) HasSession(r *http.Request) bool {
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
		SameSite: http.SameSiteLaxMode, // A link that someone shares must open.
		Secure:   r.TLS != nil || r.Header.Get("X-Forwarded-Proto") == "https",
	})
}

// StartSession gives a browser the cookie that stands in for the token.
func (a Access) StartSession(w http.ResponseWriter, r *http.Request) {
	a.setCookie(w, r, a.session(time.Now().Add(sessionLength)), sessionLength)
}

// EndSession tells a browser to drop its cookie.
func (a Access) EndSession(w http.ResponseWriter, r *http.Request) {
	a.setCookie(w, r, "", -time.Second)
}
