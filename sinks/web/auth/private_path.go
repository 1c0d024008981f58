package auth

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"net/http"
	"regexp"
	"strings"
)

// A browser sends a host's cookies to every port of that host, and on a login node other people run servers there.
// So each session has a private path: a random folder in front of every page's address. Its cookie is sent only
// within that folder, whose name no other server knows. The name alone opens nothing.

var privatePath = regexp.MustCompile(`^/(s-[a-z2-7]{16})/`)

// A name is "s-", then halfLength random letters, then as many that sign them with the session's token.
const halfLength = 8

// NewPrivatePath returns the name of a folder for a new session of a token.
func NewPrivatePath(token string) string {
	return signed("s-"+strings.ToLower(rand.Text()[:halfLength]), token)
}

// IsPrivatePathFor reports whether NewPrivatePath made a name for a token. A session must start under no other, since
// the author of a link could choose that one.
func IsPrivatePathFor(name, token string) bool {
	return len(name) > halfLength && matches(name, signed(name[:len(name)-halfLength], token))
}

func signed(text, token string) string {
	mac := hmac.New(sha256.New, []byte(token))
	mac.Write([]byte(text))
	return text + strings.ToLower(base32.StdEncoding.EncodeToString(mac.Sum(nil))[:halfLength])
}

type privatePathKey struct{}

// StripPrivatePath passes requests on as if they had no private path.
func StripPrivatePath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		found := privatePath.FindStringSubmatch(r.URL.Path)
		if found == nil {
			next.ServeHTTP(w, r)
			return
		}
		ctx := context.WithValue(r.Context(), privatePathKey{}, found[1])
		http.StripPrefix("/"+found[1], next).ServeHTTP(w, r.WithContext(ctx))
	})
}

// PrivatePathOf returns the folder that StripPrivatePath took off a request, or "".
func PrivatePathOf(r *http.Request) string {
	name, _ := r.Context().Value(privatePathKey{}).(string)
	return name
}
