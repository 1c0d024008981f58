package auth

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// EnsureToken sets the token, if there is none, to the one that the data folder keeps. That is generated on first
// use, and only the folder's owner can read it. dataDir is called only if it is needed.
func (a *Access) EnsureToken(dataDir func() (string, error)) error {
	if a.Token != "" {
		return nil
	}
	dir, err := dataDir()
	if err != nil {
		return err
	}
	if a.Token, err = storedToken(filepath.Join(dir, "http", "token")); err != nil {
		return fmt.Errorf("%w; or give the token in SLUICE_HTTP_TOKEN", err)
	}
	return nil
}

func storedToken(path string) (string, error) {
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
