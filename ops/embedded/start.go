package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
)

const (
	// maxLogSize is the size in bytes past which a start sets the log aside, in place of the one set aside before.
	maxLogSize = 1 << 20
	// portGrace is how long a port may stay busy before it counts as taken: a dying server frees its lock first.
	portGrace = 100 * time.Millisecond
)

var errEndedEarly = errors.New("the server ended while starting")

// child is a server process that this command started.
type child struct {
	ended    chan struct{}
	exit     error // set once ended is closed
	logStart int64 // where its output begins in the log
}

// ensureRunning returns once the server listens. The caller holds the gate and the users' lock.
// The ports may change only if mayMove is set, which means that no other command knows them.
func (s *Server) ensureRunning(ctx context.Context, mayMove bool) error {
	if ready, err := s.awaitReady(ctx); ready || err != nil {
		return err
	}
	if mayMove && !s.awaitStoredPorts(ctx) {
		if err := s.folder.renewAccess(s.kind); err != nil {
			return err
		}
	}
	err := s.start(ctx)
	if errors.Is(err, errEndedEarly) && mayMove && !s.folder.accessUsable(s.kind) {
		// Another program took a port between the check and the start.
		if err := s.folder.renewAccess(s.kind); err != nil {
			return err
		}
		return s.start(ctx)
	}
	return err
}

func (s *Server) awaitStoredPorts(ctx context.Context) bool {
	if _, err := s.folder.readAccess(); err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), portGrace)
	defer cancel()
	return poll(ctx, func() (bool, error) { return s.folder.accessUsable(s.kind), nil }) == nil
}

// awaitReady waits while a server is starting or stopping, and reports whether one then listens.
func (s *Server) awaitReady(ctx context.Context) (ready bool, err error) {
	err = poll(ctx, func() (bool, error) {
		alive, err := s.folder.serverAlive()
		if !alive || err != nil {
			return true, err
		}
		_, err = s.folder.readPID()
		ready = err == nil
		return ready, nil
	})
	return ready, err
}

func (s *Server) start(ctx context.Context) error {
	if err := s.folder.breakSeal(s.kind); err != nil {
		return err
	}
	started, err := s.spawn(ctx)
	if err != nil {
		return err
	}
	s.child = started
	if ready, err := s.awaitReady(ctx); ready || err != nil {
		return err
	}
	<-started.ended
	return fmt.Errorf("%w (%w); %s says: %s", errEndedEarly, started.exit, s.folder.path(logFile),
		s.folder.logSince(started.logStart))
}

func (s *Server) spawn(ctx context.Context) (*child, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if err := s.folder.remove(pidFile); err != nil {
		return nil, err
	}
	log, logStart, err := s.folder.openLog()
	if err != nil {
		return nil, err
	}
	defer log.Close()
	// The child inherits this lock, so it counts as alive from its first instant. Closing our copy leaves it held.
	alive, err := acquire(ctx, s.folder.path(aliveLock))
	if err != nil {
		return nil, err
	}
	defer alive.file.Close()

	cmd := exec.Command(self, childArgument, s.kind.name, string(s.folder))
	cmd.Dir = string(s.folder)
	// The command's own environment may hold secrets, and settings that would steer the engine.
	cmd.Env = append([]string{"HOME=" + string(s.folder), "TZ=UTC"}, s.env...)
	if paths, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		cmd.Env = append(cmd.Env, "LD_LIBRARY_PATH="+paths)
	}
	cmd.Stdout, cmd.Stderr = log, log
	cmd.ExtraFiles = []*os.File{alive.file}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	started := &child{ended: make(chan struct{}), logStart: logStart}
	go func() {
		if started.exit = cmd.Wait(); started.exit == nil {
			started.exit = errors.New("exit status 0")
		}
		close(started.ended)
	}()
	return started, nil
}

func (f folder) openLog() (log *os.File, size int64, err error) {
	path := f.path(logFile)
	if info, err := os.Stat(path); err == nil {
		if size = info.Size(); size > maxLogSize && os.Rename(path, path+".old") == nil {
			size = 0
		}
	}
	log, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	return log, size, err
}

// logSince returns the first of what was logged from an offset on, which is where the cause of a failure stands.
func (f folder) logSince(offset int64) string {
	log, err := os.Open(f.path(logFile))
	if err != nil {
		return err.Error()
	}
	defer log.Close()
	text := make([]byte, 2000)
	n, _ := log.ReadAt(text, offset) // a short read is the usual case
	return strings.TrimSpace(string(text[:n]))
}
