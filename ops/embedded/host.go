package embedded

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// On a shared file system a lock may bind only the host that took it (Lustre's localflock, NFS's nolock).
// So a running server also keeps a heartbeat: a file that names its host, and whose time it renews.
const (
	heartbeatInterval = 5 * time.Second
	heartbeatLifetime = 45 * time.Second
)

// readHeartbeat returns the host that the heartbeat names and its age, or "" if there is none.
func (f folder) readHeartbeat() (host string, age time.Duration, err error) {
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
	host, age, err := f.readHeartbeat()
	if err != nil || host == "" || host == self || age > heartbeatLifetime {
		return err
	}
	return fmt.Errorf("%s is in use on host %s, and this is %s: run the command there, "+
		"choose another SLUICE_DATA_DIR, or share servers through SLUICE_NATS_URL and SLUICE_CLICKHOUSE_URL "+
		"(if %[2]s has gone down, try again in %[4]v)",
		f, host, self, (heartbeatLifetime - age).Round(time.Second))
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
	if _, age, err := f.readHeartbeat(); err != nil {
		return "", err
	} else if age > heartbeatLifetime {
		if err := f.remove(hostFile); err != nil {
			return "", err
		}
	}
	// Exclusive creation decides between two hosts that start at the same moment.
	file, err := os.OpenFile(f.path(hostFile), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return self, f.renewHeartbeat(self)
	}
	if err != nil {
		return "", err
	}
	_, err = file.WriteString(self)
	return self, errors.Join(err, file.Close())
}

var errFolderLost = errors.New("the folder was deleted, or another host has claimed it")

func (f folder) renewHeartbeat(self string) error {
	host, _, err := f.readHeartbeat()
	if err != nil {
		return err
	}
	if host != self {
		return errFolderLost
	}
	now := time.Now()
	return os.Chtimes(f.path(hostFile), now, now)
}
