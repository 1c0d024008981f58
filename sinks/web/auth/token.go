package auth

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// EnsureToken sets the administrator's token, if there is none, to the one that the data folder keeps.
// That is generated on first use.
func (a *Access) EnsureToken() error {
	if a.Token = strings.TrimSpace(a.Token); a.Token != "" {
		return nil
	}
	dir, err := a.DataDir()
	if err != nil {
		return err
	}
	if a.Token, err = storedToken(filepath.Join(dir, httpFolder, "token")); err != nil {
		return fmt.Errorf("%w; or give the token in SLUICE_HTTP_TOKEN", err)
	}
	return nil
}

func storedToken(path string) (string, error) {
	token, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createOnce(path, []byte(rand.Text()+"\n")); err == nil {
			token, err = os.ReadFile(path)
		}
	}
	text := strings.TrimSpace(string(token))
	if err == nil && text == "" {
		err = errors.New(path + " is empty: delete it")
	}
	return text, err
}

// PersonalToken describes a token that sees what one person or login may.
type PersonalToken struct {
	// ID is the start of the token's digest. It is no secret.
	ID      string    `json:"-"`
	Person  string    `json:"person"`
	Login   string    `json:"login"`
	Created time.Time `json:"created"`

	digest string
}

func (t PersonalToken) withDigest(digest string) PersonalToken {
	const idLength = 10
	t.digest, t.ID = digest, digest[:idLength]
	return t
}

func (a Access) tokens() store[PersonalToken] { return store[PersonalToken]{a.DataDir, "tokens"} }

// IssueToken makes a token for a person, a login or both. Only its digest is kept, so it cannot be shown again.
func (a Access) IssueToken(person, login string) (secret string, token PersonalToken, err error) {
	secret = rand.Text()
	token = PersonalToken{Person: person, Login: login, Created: time.Now().UTC().Truncate(time.Second)}
	return secret, token.withDigest(digest(secret)), a.tokens().put(digest(secret), token)
}

// PersonalTokens lists the tokens that have not been revoked, oldest first.
func (a Access) PersonalTokens() (tokens []PersonalToken, err error) {
	stored, err := a.tokens().all()
	for digest, token := range stored {
		tokens = append(tokens, token.withDigest(digest))
	}
	slices.SortFunc(tokens, func(a, b PersonalToken) int {
		return cmp.Or(a.Created.Compare(b.Created), strings.Compare(a.ID, b.ID))
	})
	return tokens, err
}

// Revoke ends one of PersonalTokens, and the sessions that were opened with it. Servers refuse it from then on.
func (a Access) Revoke(token PersonalToken) error { return a.tokens().remove(token.digest) }

// IsToken reports whether some text is the administrator's token or a personal one.
func (a Access) IsToken(text string) bool {
	_, known := a.holderOf(tokenDigest(text))
	return known
}

// tokenDigest ignores the spaces that come with a pasted token.
func tokenDigest(text string) string { return digest(strings.TrimSpace(text)) }

// holderOf returns the viewer whom the token of a digest stands for.
func (a Access) holderOf(tokenDigest string) (viewer report.Viewer, known bool) {
	if own := strings.TrimSpace(a.Token); own != "" && matches(tokenDigest, digest(own)) {
		return report.Viewer{Everything: true}, true
	}
	token, found := a.tokens().get(tokenDigest)
	return report.Viewer{Person: token.Person, Login: token.Login}, found
}
