package embedded

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"syscall"

	"github.com/creack/pty"
	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

var engineKind = kind{name: "clickhouse", data: "data", hasHTTP: true, start: startEngine}

var (
	//go:embed config.xml
	engineConfig string
	//go:embed users.xml
	engineUsers string
)

// The engine echoes each start-up statement as it reaches it, and skips those after one that fails, so the echo of
// readyStatement means that both ports are open. Either way it then waits for ever at the prompt of a silent terminal.
const (
	prompt         = ":) "
	readyStatement = "SELECT 'listening'"
	startupQuery   = "SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP; " + readyStatement
)

const engineConfigFile = "config.xml"

// EngineRemedy is the advice for an engine whose data is too damaged for it to mend.
const EngineRemedy = "If the database's files are damaged, stop sluice and rename clickhouse/ in the data folder. " +
	"A new database is then filled from the streams; keep the old one until `sluice check` passes"

// maxQueryThreads keeps one query from taking all of a login node's cores.
const maxQueryThreads = 16

// startEngine runs clickhouse-local's main, the one entry to the library that can listen.
func startEngine(f folder, a access) (stop func(), err error) {
	if err := writeEngineConfig(f, a); err != nil {
		return nil, err
	}
	library, err := purego.Dlopen(os.Getenv(libraryVariable), purego.RTLD_LAZY|purego.RTLD_GLOBAL)
	if err != nil {
		return nil, err
	}
	var (
		setSignalHandlers func(enabled int32)
		runMain           func(argc int32, argv **byte) uintptr
		resultError       func(result uintptr) string
	)
	purego.RegisterLibFunc(&setSignalHandlers, library, "chdb_set_signal_handlers_enabled")
	purego.RegisterLibFunc(&runMain, library, "chdb_query_cmdline")
	purego.RegisterLibFunc(&resultError, library, "chdb_result_error")
	setSignalHandlers(0)

	output, err := redirectStdio()
	if err != nil {
		return nil, err
	}
	// With a relative --path, inserts that fsync their part's folder fail.
	argv, err := syscall.SlicePtrFromStrings([]string{
		"clickhouse", "--path=" + f.path("data"), "--config-file=" + f.path(engineConfigFile),
		"--interactive", "--disable_suggestion", "--query", startupQuery,
	})
	if err != nil {
		return nil, err
	}
	go func() {
		result := runMain(int32(len(argv)-1), &argv[0])
		runtime.KeepAlive(argv)
		log.Fatal("the engine ended. ", resultError(result))
	}()
	if err := awaitListening(output); err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(io.Discard, output) }()
	return func() { finishBackgroundWork(a) }, nil
}

func awaitListening(output io.Reader) error {
	var seen []byte
	for chunk := make([]byte, 4096); ; {
		n, err := output.Read(chunk)
		seen = append(seen, chunk[:n]...)
		switch {
		case bytes.Contains(seen, []byte(readyStatement)):
			return nil
		case bytes.Contains(seen, []byte(prompt)):
			return errors.New("it could not open its ports")
		case err != nil:
			return err
		}
	}
}

// redirectStdio puts a terminal on standard input, and returns what is written to standard output.
// Unless the engine is interactive on a terminal, a cancelled query or a failed login aborts it.
func redirectStdio() (io.Reader, error) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		return nil, fmt.Errorf("opening a pseudo-terminal: %w", err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	// This copy is never closed: the terminal would hang up.
	if _, err := unix.Dup(int(keyboard.Fd())); err != nil {
		return nil, err
	}
	if err := unix.Dup2(int(terminal.Fd()), unix.Stdin); err != nil {
		return nil, err
	}
	output, stdout, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdout.Close()
	return output, unix.Dup2(int(stdout.Fd()), unix.Stdout)
}

func writeEngineConfig(f folder, a access) error {
	if err := os.MkdirAll(f.path("config.d"), 0o700); err != nil {
		return err
	}
	if err := f.replace(engineConfigFile, fmt.Appendf(nil, engineConfig, loopback, a.Port, a.HTTPPort)); err != nil {
		return err
	}
	return f.replace("users.xml", fmt.Appendf(nil, engineUsers, min(runtime.GOMAXPROCS(0), maxQueryThreads),
		sha256.Sum256([]byte(a.Password)), sha256.Sum256([]byte(a.ReaderPassword))))
}
