package faults

import (
	"errors"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// service is a process that is started again whenever it ends, as under systemd.
type service struct {
	mutex   sync.Mutex
	process *os.Process // nil while none runs
	stopped bool
	done    chan struct{}
}

func startService(tb testing.TB, name string, command func() *exec.Cmd) *service {
	output, err := os.Create(filepath.Join(tb.TempDir(), name+".log"))
	require.NoError(tb, err)
	s := &service{done: make(chan struct{})}
	start := func() *exec.Cmd {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		cmd := command()
		cmd.Stderr = output
		if s.stopped || cmd.Start() != nil {
			return nil
		}
		s.process = cmd.Process
		return cmd
	}
	go func() {
		defer close(s.done)
		for cmd := start(); cmd != nil; cmd = start() {
			_ = cmd.Wait() // how it ended is in its log
			s.mutex.Lock()
			s.process = nil
			s.mutex.Unlock()
			time.Sleep(100 * time.Millisecond)
		}
	}()
	tb.Cleanup(func() {
		s.stop()
		text, err := os.ReadFile(output.Name())
		require.NoError(tb, errors.Join(err, output.Close()))
		if assert.NotContains(tb, string(text), "\ngoroutine ", "%s crashed", name); tb.Failed() {
			tb.Logf("%s ended with:\n%s", name, text[max(0, len(text)-3000):])
		}
	})
	return s
}

// kill reports whether there was a process to kill.
func (s *service) kill() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.process != nil && s.process.Kill() == nil
}

func (s *service) pid() int {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.process.Pid
}

// stop kills the process for good.
func (s *service) stop() {
	s.mutex.Lock()
	s.stopped = true
	s.mutex.Unlock()
	s.kill()
	<-s.done
}

const nodeArgument = "nats-node"

// serveIfNode turns the test binary into one server of a NATS cluster, which can then be killed.
func serveIfNode() {
	if len(os.Args) != 3 || os.Args[1] != nodeArgument {
		return
	}
	options, err := server.ProcessConfigFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	node, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	node.ConfigureLogger()
	node.Start()
	node.WaitForShutdown()
	os.Exit(0)
}
