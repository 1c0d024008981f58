package embedded

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sys/unix"
)

// The last command to leave a server seals its data with a fingerprint of the files, and
// the next start compares them with it. That reads no rows, so it is cheap enough for every
// command, and it tells when reading all of the data is worth its cost.

// Change is what may have happened to a server's data while the server was stopped.
type Change string

// The changes, from the least to the gravest.
const (
	// Untouched data is as the server left it.
	Untouched Change = ""
	// Touched data was copied or written to, or its server was killed. It may well be sound.
	Touched Change = "touched"
	// Altered data has lost or gained a file, or a file's size or what describes a table or a part has changed.
	Altered Change = "altered"
)

type seal struct {
	// Layout hashes each file's name and size, and the content of those that have unverifiedExtensions.
	Layout uint64 `json:"layout"`
	// Times hashes each file's time of last change.
	Times uint64 `json:"times"`
	// Started is when a server last started. An earlier release does so without breaking the seal.
	Started time.Time `json:"started"`
}

// unverifiedExtensions are those of the small files that the engine reads without a checksum: the definitions of tables
// and views, and each part's columns, row count, partition and range of times.
var unverifiedExtensions = []string{".sql", ".txt", ".json", ".dat", ".idx"}

func (f folder) fingerprint(k kind) (seal, error) {
	root, layout, times := f.path(k.data), xxh3.New(), xxh3.New()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		var stat unix.Stat_t
		if err := unix.Lstat(path, &stat); err != nil {
			return err
		}
		fmt.Fprintln(layout, path[len(root):], stat.Size)
		fmt.Fprintln(times, stat.Ctim.Nano())
		if !slices.Contains(unverifiedExtensions, filepath.Ext(path)) {
			return nil
		}
		content, err := os.ReadFile(path)
		_, _ = layout.Write(content)
		return err
	})
	found := seal{Layout: layout.Sum64(), Times: times.Sum64()}
	if config, err := os.Stat(f.path(engineConfigFile)); err == nil {
		found.Started = config.ModTime()
	}
	return found, err
}

// seal is called once the server has ended.
func (f folder) seal(k kind) error {
	found, err := f.fingerprint(k)
	if errors.Is(err, os.ErrNotExist) {
		return nil // the server never got as far as to store anything
	}
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(found)
	if err != nil {
		return err
	}
	return f.replace(sealFile, encoded)
}

// breakSeal is called before the server starts. It leaves a note of any change for Examine.
func (f folder) breakSeal(k kind) error {
	change, err := f.changeSinceSeal(k)
	if err == nil && change != Untouched && f.notedChange() != Altered {
		err = f.replace(changeFile, []byte(change))
	}
	if err != nil {
		return err
	}
	return f.remove(sealFile)
}

func (f folder) changeSinceSeal(k kind) (Change, error) {
	found, err := f.fingerprint(k)
	if errors.Is(err, os.ErrNotExist) {
		return Untouched, nil // the folder is new
	}
	if err != nil {
		return Untouched, err
	}
	var sealed seal
	encoded, _ := os.ReadFile(f.path(sealFile)) // a server that was killed has left none
	switch isSealed := json.Unmarshal(encoded, &sealed) == nil && sealed.Started.Equal(found.Started); {
	case isSealed && sealed.Layout != found.Layout:
		return Altered, nil
	case isSealed && sealed.Times == found.Times:
		return Untouched, nil
	default:
		return Touched, nil
	}
}

func (f folder) notedChange() Change {
	noted, _ := os.ReadFile(f.path(changeFile)) // there is a note only after a change
	return Change(noted)
}

// NotedChange returns the change that has yet to be examined.
func (s *Server) NotedChange() Change { return s.folder.notedChange() }

// Examine calls mend if the server's data has changed since a call of mend last succeeded.
// Of several commands, one does so while the others wait.
func (s *Server) Examine(ctx context.Context, mend func(Change) error) error {
	if s.folder.notedChange() == Untouched {
		return nil
	}
	examining, err := acquire(ctx, s.folder.path(examineLock))
	if err != nil {
		return err
	}
	defer examining.release()
	if change := s.folder.notedChange(); change != Untouched {
		if err := mend(change); err != nil {
			return err
		}
	}
	return s.folder.remove(changeFile)
}
