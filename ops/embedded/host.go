package embedded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// On a shared file system a lock may bind only the host that took it (Lustre's localflock, NFS's nolock).
// So a running server also keeps a mark: a file that names its host, and whose time it renews.
const (
	markInterval = 5 * time.Second
	markLifetime = 45 * time.Second
)

// readMark returns the host that the mark names and the mark's age, or "" if there is none.
func (f folder) readMark() (host string, age time.Duration, err error) {
	// Opening the file makes NFS drop its cached attributes, which a bare stat would not.
	file, err := os.Open(f.path(hostFile))
	if errors.Is(err, os.ErrNotExist) {
		return "", 0, nil
	}
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return "", 0, err
	}
	name, err := io.ReadAll(file)
	return string(name), time.Since(info.ModTime()), err
}

func (f folder) refuseOtherHost() error {
	self, err := os.Hostname()
	if err != nil {
		return err
	}
	host, age, err := f.readMark()
	if err != nil || host == "" || host == self || age > markLifetime {
		return err
	}
	return fmt.Errorf("%s is in use on host %s, and this is %s: run the command there, choose another SLUICE_DATA_DIR, "+
		"or share servers through SLUICE_NATS_URL and SLUICE_CLICKHOUSE_URL (if %[2]s has gone down, try again in %[4]v)",
		f, host, self, (markLifetime - age).Round(time.Second))
}

// claim marks the folder as this host's, and returns the name that it wrote.
func (f folder) claim() (string, error) {
	self, err := os.Hostname()
	if err != nil {
		return "", err
	}
	if err := f.refuseOtherHost(); err != nil {
		return "", err
	}
	if _, age, err := f.readMark(); err != nil {
		return "", err
	} else if age > markLifetime {
		if err := f.remove(hostFile); err != nil {
			return "", err
		}
	}
	// Exclusive creation decides between two hosts that start at the same moment.
	file, err := os.OpenFile(f.path(hostFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return self, f.renewMark(self)
	}
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(self)
	return self, errors.Join(err, file.Close())
}

var errFolderLost = errors.New("the folder was deleted, or another host has claimed it")

func (f folder) renewMark(self string) error {
	host, _, err := f.readMark()
	if err != nil {
		return err
	}
	if host != self {
		return errFolderLost
	}
	now := time.Now()
	return os.Chtimes(f.path(hostFile), now, now)
}
