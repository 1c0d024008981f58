package embedded

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

// childArgument begins a server's command line, before its kind and its folder.
const childArgument = "embedded-server"

// kind is what differs between the servers.
type kind struct {
	name    string // also the name of its folder
	hasHTTP bool
	// start runs in the child and returns once the server listens. The process exits as soon as stop returns.
	// A server that fails later ends the process itself.
	start func(folder, access) (stop func(), err error)
}

func isChild() bool { return len(os.Args) == 4 && os.Args[1] == childArgument }

// ServeIfChild must be the first call in main and in TestMain. It returns at once, unless this process
// was started to be a server: then it serves, and exits.
func ServeIfChild() {
	if !isChild() {
		return
	}
	for _, k := range []kind{natsKind, engineKind} {
		if k.name == os.Args[2] {
			if err := serve(k, folder(os.Args[3])); err != nil {
				log.Fatal(err)
			}
			// Unlike os.Exit, this is not delayed by the hooks of a build with -race or -cover.
			syscall.Exit(0)
		}
	}
	log.Fatalf("no server is called %q", os.Args[2])
}

func serve(k kind, f folder) error {
	// A service manager signals all of a service's processes at once, and the commands need the servers to finish.
	signal.Ignore(syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	syscall.Umask(0o077)
	users, err := openLock(f.path(usersLock))
	if err != nil {
		return err
	}
	access, err := f.readAccess()
	if err != nil {
		return err
	}
	host, err := f.claim()
	if err != nil {
		return err
	}
	go keepMark(f, host)
	stop, err := k.start(f, access)
	if err != nil {
		return errors.Join(fmt.Errorf("starting %s: %w", k.name, err), f.remove(hostFile))
	}
	if err := f.replace(pidFile, []byte(strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}
	if err := users.flock(syscall.LOCK_EX); err != nil {
		return err
	}
	defer users.release()
	err = f.remove(pidFile)
	stop()
	return errors.Join(err, f.remove(hostFile))
}

// keepMark renews the host's mark, and ends the process rather than write to a folder that is no longer its own.
func keepMark(f folder, host string) {
	for range time.Tick(markInterval) {
		if err := f.renewMark(host); errors.Is(err, errFolderLost) {
			log.Fatal(err)
		} else if err != nil {
			log.Print(err)
		}
	}
}
