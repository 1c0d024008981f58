// Package embedded runs a real NATS server and a real ClickHouse engine for users who have installed neither.
//
// Each server is a child of this same binary, in a session of its own, and lives exactly as long as some command
// uses it. The commands on one data folder share it, and agree through three locks in the server's folder:
//
//   - users.lock is held shared by every attached command. The server waits to take it exclusively and then ends,
//     so it also ends when its last command is killed.
//   - alive.lock is held by the server for its whole life.
//   - gate.lock is held by a command while it attaches, restarts the server or leaves.
package embedded

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
)

const (
	// patience bounds each wait for a server to start or stop. Recovering large streams after a crash is slow.
	patience = 5 * time.Minute
	// watchInterval is how often an attached command looks whether the server has died.
	watchInterval = 200 * time.Millisecond
	// maxRestartDelay caps the pause between failed restarts.
	maxRestartDelay = 10 * time.Second
)

// Server is one command's hold on a running server. Its URLs contain passwords, and stay valid until Close:
// a server that dies is restarted on the same ports.
type Server struct {
	// URL is nats://user:password@127.0.0.1:port or clickhouse://user:password@127.0.0.1:port/sluice.
	// Creating that database is left to the caller.
	URL string
	// HTTPURL reaches ClickHouse over HTTP as the same user.
	HTTPURL string
	// ReaderURL reaches ClickHouse over HTTP as a user who can read and change settings, but not write.
	// That user can still read the owner's files through SQL, so it is for the owner's own tools.
	ReaderURL string
	// Started reports that no other command was using the server.
	Started bool

	kind   kind
	folder folder
	env    []string // added to the child's environment
	users  *lock
	child  *child // the latest process that this command started, if any

	stopWatching context.CancelFunc
	watching     sync.WaitGroup
	closeOnce    sync.Once
	closeErr     error
}

// NATS attaches to the data folder's JetStream server, starting it if need be. The context bounds only this call.
func NATS(ctx context.Context, dataDir string) (*Server, error) {
	s := &Server{kind: natsKind}
	access, err := s.attach(ctx, dataDir)
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	s.URL = loopbackURL("nats", ownerUser, access.Password, access.Port, "")
	return s, nil
}

// ClickHouse attaches to the data folder's engine, starting it if need be. The context bounds only this call.
// On first use it fetches the engine (see Library), and says so on progress, which may be nil.
func ClickHouse(ctx context.Context, dataDir string, progress io.Writer) (*Server, error) {
	library, err := Library(ctx, progress)
	if err != nil {
		return nil, fmt.Errorf("embedded ClickHouse: %w", err)
	}
	s := &Server{kind: engineKind, env: []string{libraryVariable + "=" + library}}
	access, err := s.attach(ctx, dataDir)
	if errors.Is(err, errEndedEarly) && s.NotedChange() != Untouched {
		return nil, fmt.Errorf("embedded ClickHouse: %w\n%s", err, EngineRemedy)
	}
	if err != nil {
		return nil, fmt.Errorf("embedded ClickHouse: %w", err)
	}
	s.URL = loopbackURL("clickhouse", ownerUser, access.Password, access.Port, database)
	s.HTTPURL = loopbackURL("http", ownerUser, access.Password, access.HTTPPort, database)
	s.ReaderURL = loopbackURL("http", readerUser, access.ReaderPassword, access.HTTPPort, database)
	return s, nil
}

// PID returns the id of the server's process. It fails while the server is down.
func (s *Server) PID() (int, error) {
	alive, err := s.folder.serverAlive()
	if err != nil {
		return 0, err
	}
	if !alive {
		return 0, fmt.Errorf("embedded %s is not running", s.kind.name)
	}
	return s.folder.readPID()
}

// Close gives up the hold. If it was the last one, Close returns once the server has ended,
// which for ClickHouse includes finishing the merges under way.
func (s *Server) Close() error {
	s.closeOnce.Do(func() {
		s.stopWatching()
		s.watching.Wait()
		if err := s.leave(); err != nil {
			s.closeErr = fmt.Errorf("stopping embedded %s: %w", s.kind.name, err)
		}
	})
	return s.closeErr
}

func (s *Server) attach(ctx context.Context, dataDir string) (access, error) {
	if isChild() {
		return access{}, errors.New("this program does not call embedded.ServeIfChild first")
	}
	var err error
	if s.folder, err = makeFolder(dataDir, s.kind.name); err != nil {
		return access{}, err
	}
	if s.users, err = openLock(s.folder.path(usersLock)); err != nil {
		return access{}, err
	}
	if err := s.gated(ctx, s.join); err != nil {
		if ctx.Err() != nil && s.child != nil {
			// Interrupted while the server was starting: see it end.
			return access{}, errors.Join(err, s.leave())
		}
		s.users.release()
		return access{}, err
	}
	var watchCtx context.Context
	watchCtx, s.stopWatching = context.WithCancel(context.Background())
	s.watching.Go(func() { s.supervise(watchCtx) })
	access, err := s.folder.readAccess()
	if err != nil {
		return access, errors.Join(err, s.Close())
	}
	return access, nil
}

// gated runs step while no other command attaches, restarts or leaves.
func (s *Server) gated(ctx context.Context, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience,
		fmt.Errorf("still waiting after %v; see %s", patience, s.folder.path(logFile)))
	defer cancel()
	gate, err := acquire(ctx, s.folder.path(gateLock))
	if err != nil {
		return err
	}
	defer gate.release()
	return step(ctx)
}

func (s *Server) join(ctx context.Context) error {
	if err := s.folder.refuseOtherHost(); err != nil {
		return err
	}
	// A server that is stopping holds the lock, so this also waits for its end.
	err := s.users.wait(ctx, syscall.LOCK_SH)
	if err != nil {
		return err
	}
	if s.Started, err = s.users.try(syscall.LOCK_EX); err != nil {
		return err
	}
	if err := s.users.wait(ctx, syscall.LOCK_SH); err != nil {
		return err
	}
	return s.ensureRunning(ctx, s.Started)
}

// supervise restarts the server whenever it has died. Every attached command does so; the gate lets one through.
func (s *Server) supervise(ctx context.Context) {
	delays := backoff.NewExponentialBackOff()
	delays.InitialInterval, delays.MaxInterval = watchInterval, maxRestartDelay
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(delays.NextBackOff()):
		}
		if s.users.deleted() {
			slog.Error("the embedded server's folder was deleted while in use", "folder", string(s.folder))
			return
		}
		alive, err := s.folder.serverAlive()
		if err == nil && !alive {
			slog.Warn("embedded server died; restarting it", "server", s.kind.name, "log", s.folder.path(logFile))
			err = s.gated(ctx, func(ctx context.Context) error { return s.ensureRunning(ctx, false) })
		}
		if err == nil || ctx.Err() != nil {
			delays.Reset()
			continue
		}
		slog.Error("cannot restart embedded server", "server", s.kind.name, "error", err)
	}
}

func (s *Server) leave() error {
	defer s.users.release()
	if s.users.deleted() {
		return nil // the server has the same file open, and ends by itself
	}
	return s.gated(context.Background(), func(ctx context.Context) error {
		last, err := s.users.try(syscall.LOCK_EX)
		s.users.release()
		if err != nil || !last {
			return err
		}
		err = poll(ctx, func() (bool, error) {
			alive, err := s.folder.serverAlive()
			return !alive, err
		})
		if err != nil {
			return err
		}
		if s.child != nil {
			<-s.child.ended
		}
		return s.folder.seal(s.kind)
	})
}

// makeFolder creates a server's folder, and closes it to other users even if it or the data folder was there before.
func makeFolder(dataDir, name string) (folder, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, name))
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return folder(dir), os.Chmod(dir, 0o700)
}
