package acceptance

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// notRun gives the reason for each statement that is left out, by its first words. Every other statement is run.
var notRun = map[string]string{
	"go test":                     "it would run these tests again",
	"go install":                  "it writes outside the test's folders; the tests build the same package",
	"go run ./ops/test/bench":     "it takes many minutes",
	"sluice people sync":          "it needs a directory; sources/ldap tests it against a real one",
	"$EDITOR":                     "it needs a person",
	"sudo install":                "it needs root",
	"sudoedit":                    "it needs root and a person",
	"sudo systemctl":              "it needs root and systemd",
	"docker compose":              "it needs Docker and its images",
	"cd ops/deploy":               "it prepares for Docker Compose, and would write into the repository",
	"for name in NATS_PASSWORD_":  "it prepares for Docker Compose",
	"cp /path/to/site.yaml . && ": "it prepares for Docker Compose, and needs root",
}

// otherLanguages gives the reason why blocks of a language other than sh and console are not run as commands.
var otherLanguages = map[string]string{
	"sql":    "they run as queries",
	"csv":    "they are loaded as files",
	"yaml":   "TestTheDocsSiteFilesApply applies them",
	"python": "they need pandas",
	"go":     "they are excerpts",
	"json":   "they are output",
	"text":   "they are output or diagrams",
	"nginx":  "they are configuration",
	"":       "they are configuration",
}

// adaptations move an example's paths into its working folder, and spare it root, the compiler and a large history.
var adaptations = strings.NewReplacer(
	" /backups/", " backups/", " /srv/", " srv/", " /etc/slurm/", " etc/slurm/",
	"go run ./cmd/sluice", "sluice", "sudo -Hu sluice ", "", "--jobs 1000000", "--jobs 5000",
	"account --out invoices", "account --out invoices --force", // The demo's clusters start later.
)

var (
	// readsOnly matches the statements that can share a ledger.
	readsOnly = regexp.MustCompile(`^(sacct|SLURM_|sluice (` + reportCommands() +
		`|awards list|check$|explain|invoices (diff|export|li)` +
		`|people (list|unlisted)|rates list|serve|sql|statement|token|version))`)
	// keepsRunning matches the commands that run until they are stopped, unless endsByItself matches too.
	keepsRunning  = regexp.MustCompile(`^sluice (measure|run|scrape|serve|tail|work)\b`)
	endsByItself  = regexp.MustCompile(`--once|--follow=false`)
	undoesAChange = regexp.MustCompile(`^sluice undo \d+$`)
	// outside matches an absolute path, or an address.
	outside  = regexp.MustCompile(`[ =]/\w|://|example\.org`)
	comment  = regexp.MustCompile(`(^|\s+)#[^'"]*$|\s{2,}# .*`)
	serverAt = regexp.MustCompile(`msg=listening url=(\S+)`)
)

// reportCommands returns a pattern for the commands that only print a report. It leaves out the names that also
// lead to commands or flags that write.
func reportCommands() string {
	var names []string
	for _, r := range report.Reports() {
		if !slices.Contains([]string{"awards", "check", "invoices", "people"}, r.Name) {
			names = append(names, r.Name)
		}
	}
	return strings.Join(names, "|")
}

// example is shell statements that a reader would type one after another.
type example struct {
	source     string
	statements []string
}

// statementsIn splits shell text into statements, without their comments.
func statementsIn(text string) (statements []string) {
	open := ""
	for line := range strings.Lines(strings.ReplaceAll(text, "\\\n", "")) {
		open += comment.ReplaceAllString(strings.TrimSpace(line), "")
		inLoop := strings.HasPrefix(open, "for ") && !strings.Contains(open, "\ndone")
		if inLoop || strings.HasSuffix(open, "|") || strings.Count(open, "'")%2+strings.Count(open, `"`)%2 > 0 {
			open += "\n"
		} else if open != "" {
			statements, open = append(statements, open), ""
		}
	}
	if open != "" {
		statements = append(statements, open) // The shell will refuse it.
	}
	return statements
}

func docsExamples(t *testing.T) (examples []example) {
	prompted := regexp.MustCompile(`(?m)^\$ (.*\n)`)
	for _, b := range blocks(t) {
		commands := b.text
		if b.language != "sh" { // A transcript has its commands after a prompt.
			commands = ""
			for _, match := range prompted.FindAllStringSubmatch(b.text, -1) {
				commands += match[1]
			}
			if b.language != "console" {
				assert.Contains(t, otherLanguages, b.language, b.page)
			}
			assert.NotRegexp(t, `(?m)^\s*sluice [a-z]+ --`, b.text, "%s: a command belongs in a block of sh", b.page)
		}
		if commands != "" {
			examples = append(examples, example{b.page, statementsIn(commands)})
		}
	}
	return examples
}

// helpExamples returns the examples in the help of a command and of all commands under it.
func helpExamples(u user, command ...string) []example {
	help := u.Must(append(slices.Clone(command), "--help")...)
	_, text, found := strings.Cut(help, "Examples:\n")
	assert.True(u.t, found, "%v has no example", command)
	text, _, _ = strings.Cut(text, "\n\n")
	examples := []example{{strings.Join(append([]string{"help"}, command...), " "), statementsIn(text)}}
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`).FindAllStringSubmatch(help, -1) {
		if match[1] != "help" && match[1] != "completion" && !strings.Contains(text, match[0]) {
			examples = append(examples, helpExamples(u, append(slices.Clone(command), match[1])...)...)
		}
	}
	return examples
}

// runnable adapts the examples, drops the statements of notRun, and keeps one of each example that is repeated.
func runnable(t *testing.T, examples []example) (kept []example) {
	used := map[string]bool{}
	for _, e := range examples {
		var statements []string
		for _, statement := range e.statements {
			runs := true
			for start := range notRun {
				if strings.HasPrefix(statement, start) {
					used[start], runs = true, false
				}
			}
			if runs {
				statements = append(statements, adaptations.Replace(statement))
			}
		}
		repeated := slices.ContainsFunc(kept, func(k example) bool { return slices.Equal(k.statements, statements) })
		if statements != nil && !repeated {
			kept = append(kept, example{e.source, statements})
		}
	}
	for start := range notRun {
		assert.True(t, used[start], "no example starts with %q any more", start)
	}
	return kept
}

func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	site := newExampleSite(t)
	shared := site.restoredWorkplace(t)
	for _, e := range runnable(t, append(docsExamples(t), helpExamples(shared.user)...)) {
		t.Run(e.source, func(t *testing.T) {
			w := shared.in(t)
			if slices.ContainsFunc(e.statements, func(s string) bool { return !readsOnly.MatchString(s) }) {
				t.Parallel()
				w = site.restoredWorkplace(t)
			}
			for _, statement := range e.statements {
				w.run(statement)
			}
		})
	}
	t.Run("SQL", func(t *testing.T) {
		for _, b := range blocks(t, "sql") {
			result := shared.Run("sql", "--output", "jsonl", b.text)
			assert.Zero(t, result.Code, "%s: %s%s", b.page, b.text, result.Stderr)
			assert.NotEmpty(t, result.Stdout, "%s: this finds no row: %s", b.page, b.text)
		}
	})
	t.Run("CSV", func(t *testing.T) {
		t.Parallel()
		w := site.restoredWorkplace(t)
		for _, b := range blocks(t, "csv") {
			list := "people"
			if strings.HasPrefix(b.text, "account,") {
				list = "awards"
			}
			w.write("list.csv", b.text)
			w.runToEnd("sluice " + list + " load list.csv")
		}
	})
}

// in returns the workplace for use by a subtest.
func (w *workplace) in(t *testing.T) *workplace {
	return &workplace{user{w.CLI, t}, w.dir}
}

// run runs a statement after giving it what its page tells the reader to have.
func (w *workplace) run(statement string) {
	switch {
	case strings.HasPrefix(statement, "export SLUICE_NATS_URL="):
		w.Env = append(w.Env, "SLUICE_NATS_URL="+testbed.NATS(w.t), "SLUICE_CLICKHOUSE_URL="+testbed.ClickHouse(w.t))
	case strings.HasPrefix(statement, "sluice init"):
		require.NoError(w.t, os.RemoveAll(filepath.Join(w.dir, "site.yaml")))
		if strings.Contains(statement, "sarc") {
			w.renameLocalCluster("beluga", "mila")
		}
		w.runToEnd(statement)
	case strings.HasPrefix(statement, "sluice demo"):
		require.NoError(w.t, os.RemoveAll(filepath.Join(w.DataDir, "demo"))) // Replacing an earlier demo is slower.
		w.runToEnd(statement)
	case undoesAChange.MatchString(statement): // A reader takes the number from `sluice history`.
		w.runToEnd("sluice undo " + w.ask("SELECT max(change) FROM history"))
	case strings.Contains(statement, "curl "):
		w.whileRunning("sluice serve", func(url string) {
			w.runToEnd(strings.ReplaceAll(statement, "http://127.0.0.1:8642", url))
		})
	case keepsRunning.MatchString(statement) && !endsByItself.MatchString(statement):
		w.whileRunning(statement, func(string) {})
	default:
		w.runToEnd(statement)
	}
}

// shell prepares a statement. One that asks for a cluster's name as confirmation is given the statement's last word.
func (w *workplace) shell(statement string) *exec.Cmd {
	require.NotRegexp(w.t, outside, strings.ReplaceAll(statement, "http://127.0.0.1:", ""),
		"an example may use only the test's own files and servers")
	ctx, cancel := context.WithTimeout(w.t.Context(), 3*time.Minute)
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

// whileRunning starts a command, waits until it is ready, and calls use with its URL if it has one. The command must
// then stop cleanly on SIGTERM, having logged no error.
func (w *workplace) whileRunning(statement string, use func(url string)) {
	command := w.shell("exec " + statement)
	output, err := command.StdoutPipe()
	require.NoError(w.t, err)
	command.Stderr = command.Stdout
	require.NoError(w.t, command.Start())
	var log strings.Builder
	ready, ended := make(chan string, 1), make(chan struct{})
	go func() {
		defer close(ended)
		defer close(ready)
		lines := bufio.NewReader(io.TeeReader(output, &log))
		for line, err := lines.ReadString('\n'); err == nil; line, err = lines.ReadString('\n') {
			if url, isReady := readiness(statement, line); isReady {
				ready <- url
				break
			}
		}
		_, _ = io.Copy(io.Discard, lines) // The log has it.
	}()
	defer func() {
		assert.NoError(w.t, command.Process.Signal(syscall.SIGTERM), statement)
		<-ended
		assert.NoError(w.t, command.Wait(), "%s\n%s", statement, log.String())
		assert.NotRegexp(w.t, `level=ERROR`, log.String(), statement)
	}()
	// Tail prints only what is published after it has started, and does not say when that is.
	for id := 1; strings.HasPrefix(statement, "sluice tail") && len(ready) == 0 && id < 100; id++ {
		w.write("new.txt", header+record(strconv.Itoa(id), "new"))
		w.runToEnd("sluice import --cluster beluga new.txt")
	}
	url, isReady := <-ready
	require.True(w.t, isReady, "%s ended before it was ready", statement)
	if url != "" {
		require.EventuallyWithT(w.t, func(t *assert.CollectT) {
			response, err := http.Get(url + "/readyz")
			require.NoError(t, err)
			defer response.Body.Close()
			assert.Equal(t, http.StatusOK, response.StatusCode)
		}, time.Minute, 20*time.Millisecond, statement)
	}
	use(url)
}

// readiness reports whether a line of a command's output shows that it is at work, and gives its URL if it listens.
func readiness(statement, line string) (url string, isReady bool) {
	switch {
	case strings.HasPrefix(statement, "sluice tail"):
		return "", strings.HasPrefix(line, "{")
	case strings.HasPrefix(statement, "sluice measure"):
		return "", strings.Contains(line, "msg=measuring")
	}
	if match := serverAt.FindStringSubmatch(line); match != nil {
		return match[1], true
	}
	return "", false
}
