package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Service is a command that keeps running, such as `sluice run`.
type Service struct {
	tb      testing.TB
	command *exec.Cmd
	logPath string
	ended   chan struct{}
	exit    error // set once ended is closed
}

// StartService starts a command, and keeps all that it prints. Unless the test has failed, the command is stopped
// when the test ends.
func StartService(tb testing.TB, command *exec.Cmd) *Service {
	tb.Helper()
	s := &Service{tb: tb, command: command, logPath: filepath.Join(tb.TempDir(), "log"), ended: make(chan struct{})}
	log, err := os.Create(s.logPath)
	require.NoError(tb, err)
	defer log.Close()
	command.Stdout, command.Stderr, command.Cancel = log, log, nil
	require.NoError(tb, command.Start())
	go func() {
		s.exit = command.Wait()
		close(s.ended)
	}()
	tb.Cleanup(func() {
		if tb.Failed() {
			_ = command.Process.Kill() // It may have ended.
			<-s.ended
			return
		}
		s.Stop()
	})
	return s
}

// Log returns what the command has printed so far. To look for a line before Stop, use Await.
func (s *Service) Log() string {
	text, err := os.ReadFile(s.logPath)
	require.NoError(s.tb, err)
	return string(text)
}

// Await waits until the log matches a regular expression, and returns the match and its groups.
func (s *Service) Await(pattern string) []string {
	s.tb.Helper()
	wanted := regexp.MustCompile(pattern)
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		tooLate := s.hasEnded() || time.Now().After(deadline)
		log := s.Log()
		if match := wanted.FindStringSubmatch(log); match != nil {
			return match
		}
		require.False(s.tb, tooLate, "%q printed no %s:\n%s", s.command.Args, pattern, log)
	}
}

// URL waits until the command listens, and returns where.
func (s *Service) URL() string {
	s.tb.Helper()
	return s.Await(`msg=listening url=(\S+)\s`)[1]
}

// Stop ends the command as a service manager does, and returns its whole log. The command must exit with 0.
func (s *Service) Stop() (log string) {
	s.tb.Helper()
	_ = s.command.Process.Signal(syscall.SIGTERM) // It may have been stopped before.
	<-s.ended
	require.NoError(s.tb, s.exit, "%q:\n%s", s.command.Args, s.Log())
	return s.Log()
}

func (s *Service) hasEnded() bool {
	select {
	case <-s.ended:
		return true
	default:
		return false
	}
}
