package web

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// StoredToken returns the token that a folder keeps, and generates it on first
// use. Only the folder's owner can read it.
func StoredToken(dir string) (string, error) {
	path := filepath.Join(dir, "token")
	token, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createToken(path); err == nil {
			token, err = os.ReadFile(path)
		}
	}
	text := strings.TrimSpace(string(token))
	if err == nil && text == "" {
		err = errors.New(path + " is empty: delete it")
	}
	return text, err
}

// createToken links a finished file into place, so that processes which start
// together all end up with the first one's token.
func createToken(path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(rand.Text() + "\n")
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
