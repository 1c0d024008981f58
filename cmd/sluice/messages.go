package main

import (
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"
	"strings"

	"al.essio.dev/pkg/shellescape"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// messages is standard error. The commands that its text names come out runnable.
type messages struct {
	file *os.File
	app  *app
	// muted drops them, for commands that another runs inside itself.
	muted bool
}

func (m messages) Fd() uintptr { return m.file.Fd() }

func (m messages) Write(text []byte) (int, error) {
	if m.muted {
		return len(text), nil
	}
	_, err := m.file.WriteString(m.app.runnable(string(text)))
	return len(text), err
}

var namedCommand = regexp.MustCompile("`sluice [^`]+`")

// runnable adds to each command in a message the flags that chose this process's ledger and site file. Without them,
// `sluice undo 2` would take back a change of another ledger.
func (a *app) runnable(message string) string {
	return namedCommand.ReplaceAllStringFunc(message, func(command string) string {
		command = strings.TrimSuffix(command, "`")
		for _, setting := range [][3]string{
			{"--data-dir", "SLUICE_DATA_DIR", a.env.DataDir}, {"--config", "SLUICE_CONFIG", a.env.Config},
			{"--nats-url", "SLUICE_NATS_URL", a.env.NATS.URL},
			{"--clickhouse-url", "SLUICE_CLICKHOUSE_URL", a.env.ClickHouse.URL},
		} {
			flag, value := " "+setting[0]+" ", setting[2]
			if value == "" || value == os.Getenv(setting[1]) || strings.Contains(command, flag) {
				continue
			}
			if strings.HasSuffix(setting[0], "-url") && hasSecret(value) {
				value = "URL"
			}
			command += flag + shellescape.Quote(value)
		}
		return command + "`"
	})
}

// hasSecret reports whether a server's URL, or a list of them, may hold a password or a token.
func hasSecret(address string) bool {
	parsed, err := url.Parse(address)
	return err != nil || strings.Contains(address, "@") || parsed.RawQuery != ""
}

// say writes a message as a line of its own, or as several that fit a terminal. It may hold users' text.
func (a *app) say(w io.Writer, message string) {
	fmt.Fprintln(w, table.Wrap(a.runnable(printable(message)), widthOf(w)))
}
