package embedded

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// The files that every server's folder has.
const (
	gateLock    = "gate.lock"
	usersLock   = "users.lock"
	aliveLock   = "alive.lock"
	accessFile  = "access.json"
	hostFile    = "host"
	logFile     = "server.log"
	pidFile     = "pid"       // exists from when the server listens until it begins to stop
	sealFile    = "seal.json" // exists while the server is stopped
	changeFile  = "changed"   // exists from a start that found the data changed until it is verified
	examineLock = "examine.lock"
)

// folder is the absolute path of one server's private folder.
type folder string

func (f folder) path(name string) string { return filepath.Join(string(f), name) }

func (f folder) serverAlive() (bool, error) {
	alive, err := openLock(f.path(aliveLock))
	if err != nil {
		return false, err
	}
	defer alive.release()
	free, err := alive.try(syscall.LOCK_SH)
	return !free, err
}

func (f folder) readPID() (int, error) {
	text, err := os.ReadFile(f.path(pidFile))
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(text))
}

// replace writes a file so that readers see all of it or none.
func (f folder) replace(name string, content []byte) error {
	draft := f.path(name + ".new")
	if err := os.WriteFile(draft, content, 0o600); err != nil {
		return err
	}
	return os.Rename(draft, f.path(name))
}

// hasRoom tries a write, since a quota does not show in the free space.
func (f folder) hasRoom() bool {
	const probe = "room"
	return errors.Join(os.WriteFile(f.path(probe), make([]byte, natsMaxPayload), 0o600), f.remove(probe)) == nil
}

func (f folder) remove(name string) error {
	if err := os.Remove(f.path(name)); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}
