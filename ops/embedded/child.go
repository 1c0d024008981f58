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

const (
	// childArgument begins a server's command line, before its kind and its folder.
	childArgument = "embedded-server"
	// aliveDescriptor is the inherited lock on alive.lock, which only the end of the process releases.
	aliveDescriptor = 3
)

// kind is what differs between the servers.
type kind struct {
	name    string // also the name of its folder
	data    string // the folder within that one which holds what it stores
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
	syscall.CloseOnExec(aliveDescriptor)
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
	go keepHeartbeat(f, host, users)
	return errors.Join(serveWhileUsed(k, f, access, users), f.remove(hostFile))
}

func serveWhileUsed(k kind, f folder, a access, users *lock) error {
	var stop func()
	started, unused := make(chan error, 1), make(chan error, 1)
	go func() {
		var err error
		stop, err = k.start(f, a)
		started <- err
	}()
	go func() { unused <- users.flock(syscall.LOCK_EX) }()
	select {
	case err := <-unused:
		return err // however slow or stuck the start is, nobody waits for it any more
	case err := <-started:
		if err != nil {
			return fmt.Errorf("starting %s: %w", k.name, err)
		}
	}
	defer stop()
	if err := f.replace(pidFile, []byte(strconv.Itoa(os.Getpid()))); err != nil {
		return err
	}
	return errors.Join(<-unused, f.remove(pidFile))
}

// keepHeartbeat renews the heartbeat, and ends the process rather than write to a folder that is no longer its own.
func keepHeartbeat(f folder, host string, users *lock) {
	for range time.Tick(heartbeatInterval) {
		if users.deleted() {
			log.Fatal(errFolderLost)
		}
		if err := f.renewHeartbeat(host); errors.Is(err, errFolderLost) {
			log.Fatal(err)
		} else if err != nil {
			log.Print(err)
		}
	}
}
