package auth

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// store keeps records in a folder that only its owner can read. Each is a file, named by the digest of the secret that
// it belongs to. So the folder holds no secret, and commands and servers share it without locks.
type store[Record any] struct {
	dataDir func() (string, error)
	name    string
}

// httpFolder is the part of the data folder that this package keeps.
const httpFolder = "http"

func digest(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func (s store[Record]) path(digest string) (string, error) {
	dir, err := s.dataDir()
	return filepath.Join(dir, httpFolder, s.name, digest), err
}

func (s store[Record]) put(digest string, record Record) error {
	path, pathErr := s.path(digest)
	content, err := json.Marshal(record)
	if err = errors.Join(pathErr, err); err != nil {
		return err
	}
	return createOnce(path, content)
}

// get takes a record that cannot be read for none, which refuses its holder.
func (s store[Record]) get(digest string) (record Record, found bool) {
	path, err := s.path(digest)
	if err != nil {
		return record, false
	}
	content, err := os.ReadFile(path)
	return record, err == nil && json.Unmarshal(content, &record) == nil
}

// all returns the records by their digests.
func (s store[Record]) all() (map[string]Record, error) {
	folder, err := s.path("")
	if err != nil {
		return nil, err
	}
	files, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	records := map[string]Record{}
	for _, file := range files {
		if record, found := s.get(file.Name()); found && len(file.Name()) == 2*sha256.Size {
			records[file.Name()] = record
		}
	}
	return records, nil
}

// remove syncs the folder, so that a crash cannot bring the record back.
func (s store[Record]) remove(digest string) error {
	path, err := s.path(digest)
	if err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// createOnce links a finished file into place. If several processes do so at once, the first one's file stands.
func createOnce(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "draft")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(content)
	if err = errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	if err := os.Link(draft.Name(), path); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}
