package acceptance

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// workplace is a user at a shell, whose home is a folder of the test.
type workplace struct {
	user
	home, dir string
}

// newWorkplace returns one whose servers are not up yet. Its path has only examplePrograms, so that no statement can
// reach a real scheduler or host.
func newWorkplace(t *testing.T) *workplace {
	home := t.TempDir()
	w := &workplace{user: user{testbed.NewColdCLI(t), t}, home: home, dir: home}
	w.Env = append(w.Env, "HOME="+home, "XDG_DATA_HOME=", "PATH="+examplePrograms(t), "SLUICE_HTTP_ADDR=127.0.0.1:0")
	return w
}

// useLedger has the following commands use a data folder, whose servers stay up.
func (w *workplace) useLedger(dataDir string) {
	w.keepServersUp(dataDir)
	w.DataDir, w.Env = dataDir, append(w.Env, "SLUICE_DATA_DIR="+dataDir)
}

// copyFolder copies a data folder whose servers are stopped, which costs far less than loading or restoring it.
func copyFolder(t *testing.T, from, to string) string {
	require.NoError(t, os.MkdirAll(to, 0o700))
	output, err := exec.CommandContext(t.Context(), "cp", "-a", from+"/.", to).CombinedOutput()
	require.NoError(t, err, "%s", output)
	return to
}

func (w *workplace) write(path, content string) {
	path = filepath.Join(w.dir, path)
	require.NoError(w.t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(w.t, os.WriteFile(path, []byte(content), 0o600))
}

var (
	// outside matches an absolute path, or an address.
	outside = regexp.MustCompile(`[ =]/\w|://|example\.org`)
	// overwritten matches what a progress bar has drawn on a line and erased again.
	overwritten = regexp.MustCompile(`(?m)^.*\r`)
)

// shell prepares a statement. One that asks for a cluster's name as confirmation is given the statement's last word.
func (w *workplace) shell(statement string) *exec.Cmd {
	require.NotRegexp(w.t, outside, strings.ReplaceAll(statement, "http://127.0.0.1:", ""),
		"an example may use only the test's own files and servers")
	ctx, cancel := context.WithTimeout(w.t.Context(), 5*time.Minute)
	w.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", statement)
	command.Env, command.Dir = w.Env, w.dir
	command.Stdin = strings.NewReader(statement[strings.LastIndex(statement, " ")+1:] + "\n")
	return command
}

func (w *workplace) runToEnd(statement string) {
	var stderr strings.Builder
	command := w.shell(statement)
	command.Stderr = &stderr
	stdout, err := command.Output()
	const brokenPipe = 128 + int(syscall.SIGPIPE)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && strings.HasSuffix(statement, "| head") {
		if exit.ExitCode() == brokenPipe {
			return
		}
	}
	require.NoError(w.t, err, "%s\n%.2000s%s", statement, stdout, stderr.String())
}

// onTerminal runs a statement in a pseudo-terminal, and returns what that shows. One of no height does not page.
func (w *workplace) onTerminal(statement string, width, height uint16) (shown string, err error) {
	command := w.shell(statement)
	command.Stdin = nil
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: width, Rows: height})
	require.NoError(w.t, err)
	defer terminal.Close()
	output, _ := io.ReadAll(terminal) // A terminal ends with an error.
	return overwritten.ReplaceAllString(strings.ReplaceAll(string(output), "\r\n", "\n"), ""), command.Wait()
}

// serve starts a server on the workplace's ledger until the test ends, and returns its URL.
func (w *workplace) serve() string {
	url, stop := w.start("sluice serve")
	w.t.Cleanup(stop)
	return url
}

// whileRunning calls use while a command that keeps running is ready.
func (w *workplace) whileRunning(statement string, use func(url string)) {
	url, stop := w.start(statement)
	defer stop()
	use(url)
}

// start waits until a command is ready, and returns its URL if it has one. At stop, the command must end cleanly on
// SIGTERM, having logged no error.
func (w *workplace) start(statement string) (url string, stop func()) {
	service := testbed.StartService(w.t, w.shell("exec "+statement))
	stop = func() { assert.NotContains(w.t, service.Stop(), "level=ERROR", statement) }
	switch {
	case strings.HasPrefix(statement, "sluice tail"):
		// Tail prints only what is published after it has started, and does not say when that is.
		for id := 1; !strings.Contains(service.Log(), "{") && id < 100; id++ {
			w.write("new.txt", header+record(strconv.Itoa(id), "new"))
			w.runToEnd("sluice import --cluster beluga new.txt")
		}
		service.Await(`(?m)^\{`)
	case strings.HasPrefix(statement, "sluice measure"):
		service.Await("msg=measuring")
	default:
		url = service.URL()
		require.EventuallyWithT(w.t, func(t *assert.CollectT) {
			response, err := http.Get(url + "/readyz")
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, http.StatusOK, response.StatusCode)
		}, time.Minute, 20*time.Millisecond, statement)
	}
	return url, stop
}
