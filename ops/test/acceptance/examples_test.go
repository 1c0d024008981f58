package acceptance

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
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
	"csv":    "they are read as lists of people or awards",
	"yaml":   "they are read as site files",
	"python": "they need pandas",
	"go":     "they are excerpts",
	"json":   "they are output",
	"text":   "they are output or diagrams",
	"nginx":  "they are configuration",
	"xml":    "they are configuration",
	"":       "they are configuration",
}

// adaptations move an example's paths into its working folder, and spare it root and the compiler.
var adaptations = strings.NewReplacer(
	" /backups/", " backups/", " /srv/", " srv/", " /etc/slurm/", " etc/slurm/",
	"go run ./cmd/sluice", "sluice", "sudo -Hu sluice ", "",
)

var (
	// readsOnly matches the statements that change nothing.
	readsOnly = regexp.MustCompile(`^(sacct|SLURM_|sluice (` + reportCommands() + `|awards list|check( --waste\S*)?$` +
		`|explain|invoices (diff|export|li)|notify|outages --|people (list|unlisted)` +
		`|rates (list|infer --cluster \w+$)|serve|sql|statement|token|version|.* --dry-run))`)
	// printsATable matches the statements whose output must fit a terminal, unless choosesOutput matches too.
	printsATable  = regexp.MustCompile(`^sluice (` + reportCommands() + `|\w+ (list|lines|unlisted))\b`)
	choosesOutput = regexp.MustCompile(`--output|--sql| -o |[|>]`)
	// keepsRunning matches the commands that run until they are stopped, unless endsByItself matches too.
	keepsRunning = regexp.MustCompile(`^sluice (measure|run|scrape|serve|tail|work)\b`)
	endsByItself = regexp.MustCompile(`--once|--follow=false`)
	deletesRuns  = regexp.MustCompile(`^sluice (undo|forget) `)
	comment      = regexp.MustCompile(`(^|\s+)#[^'"]*$|\s{2,}# .*`)
)

// reportCommands returns a pattern for the commands that only print a report. It leaves out the names that also
// lead to commands or flags that write.
func reportCommands() string {
	var names []string
	for _, r := range report.Reports() {
		if !slices.Contains([]string{"awards", "check", "invoices", "outages", "people"}, r.Name) {
			names = append(names, r.Name)
		}
	}
	return strings.Join(names, "|")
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

// docsExamples returns the statements of each block, which a reader would type one after another.
func docsExamples(t *testing.T) (examples [][]string) {
	prompted := regexp.MustCompile(`(?m)^\$ (.*\n)`)
	for _, b := range blocks(t) {
		commands := b.text
		if isGuide(b.page) {
			continue
		}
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
			examples = append(examples, statementsIn(commands))
		}
	}
	return examples
}

// helpExamples returns the examples in the help of a command and of all commands under it.
func helpExamples(u user, command ...string) [][]string {
	help := u.Must(append(slices.Clone(command), "--help")...)
	_, text, found := strings.Cut(help, "Examples:\n")
	assert.True(u.t, found, "%v has no example", command)
	text, _, _ = strings.Cut(text, "\n\n")
	examples := [][]string{statementsIn(text)}
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) +[A-Z]`).FindAllStringSubmatch(help, -1) {
		if match[1] != "help" && match[1] != "completion" && !strings.Contains(text, match[0]) {
			examples = append(examples, helpExamples(u, append(slices.Clone(command), match[1])...)...)
		}
	}
	return examples
}

// runnable adapts some statements, and drops those of notRun.
func runnable(statements []string) (kept []string) {
	for _, statement := range statements {
		if leftOutAs(statement) == "" {
			kept = append(kept, adaptations.Replace(statement))
		}
	}
	return kept
}

// leftOutAs returns the key of notRun that a statement starts with, or "".
func leftOutAs(statement string) string {
	for start := range notRun {
		if strings.HasPrefix(statement, start) {
			return start
		}
	}
	return ""
}

func TestEveryStatementThatIsLeftOutIsInTheDocs(t *testing.T) {
	used := map[string]bool{"sluice people sync": true} // It is in the help.
	for _, b := range blocks(t, "sh") {
		for _, statement := range statementsIn(b.text) {
			used[leftOutAs(statement)] = true
		}
	}
	for start := range notRun {
		assert.True(t, used[start], "no example starts with %q any more", start)
	}
}

// TestEveryExampleRuns runs the examples of the reference pages and of the help, on one ledger whose servers stay up.
// Those that only read come first, then the others in the order of their pages, and last those that start
// from a site file of their own.
func TestEveryExampleRuns(t *testing.T) {
	t.Parallel()
	w := newExampleSite(t)
	var reading, changing, replacing [][]string
	var demos []string
	for _, example := range append(docsExamples(t), helpExamples(w.user)...) {
		example = slices.DeleteFunc(runnable(example), func(statement string) bool {
			isDemo := strings.HasPrefix(statement, "sluice demo")
			if isDemo {
				demos = append(demos, statement)
			}
			return isDemo
		})
		switch {
		case replacesSiteFile(example):
			replacing = append(replacing, example)
		case slices.ContainsFunc(example, func(s string) bool { return !readsOnly.MatchString(s) }):
			changing = append(changing, example)
		default:
			reading = append(reading, example)
		}
	}
	t.Run("demo", func(t *testing.T) { t.Parallel(); testDemos(t, demos) })
	w.runEach(reading)
	for _, b := range blocks(t, "sql") {
		if b.page != "docs/sql.md" { // TestDocumentedSQL in sinks/report runs those, on a demo of today.
			assert.NotEmpty(t, w.Must("sql", "--output", "jsonl", b.text), "%s: this finds no row: %s", b.page, b.text)
		}
	}
	w.runEach(append(changing, replacing...))
}

func replacesSiteFile(example []string) bool {
	return slices.ContainsFunc(example, func(s string) bool { return strings.HasPrefix(s, "sluice init") })
}

// runEach runs examples, each with the site's own site file and environment. A statement that has run is not
// repeated, since a month closes only once.
func (w *exampleSite) runEach(examples [][]string) {
	env := slices.Clone(w.Env)
	for _, example := range examples {
		for _, statement := range example {
			if !w.done[statement] || replacesSiteFile(example) {
				w.done[statement] = true
				began := time.Now()
				w.run(statement)
				w.t.Logf("%.2f s: %s", time.Since(began).Seconds(), statement)
			}
		}
		w.Env = slices.Clone(env)
		w.write("site.yaml", w.files["site.yaml"])
	}
}

// run runs a statement after giving it what its page tells the reader to have.
func (w *exampleSite) run(statement string) {
	switch {
	case strings.HasPrefix(statement, "export SLUICE_NATS_URL="):
		w.Env = append(w.Env, "SLUICE_NATS_URL="+testbed.NATS(w.t),
			"SLUICE_CLICKHOUSE_URL="+testbed.EmptyDatabase(w.t))
	case strings.HasPrefix(statement, "sluice init"):
		require.NoError(w.t, os.RemoveAll(filepath.Join(w.dir, "site.yaml")))
		if strings.Contains(statement, "sarc") {
			w.Env = append(w.Env, strings.ReplaceAll(w.loginNode, "beluga", "mila"))
		}
		w.runToEnd(statement)
	case strings.HasPrefix(statement, "sluice invoices close"): // The demo's clusters start in that month.
		w.runToEnd(statement + " --force")
	case deletesRuns.MatchString(statement): // These name a cluster and a change of their own.
		w.small().runToEnd(statement)
	case strings.HasPrefix(statement, "sluice check"): // Earlier examples may have left faults for it to find.
		output, _ := w.shell(statement).CombinedOutput()
		assert.Regexp(w.t, `(No faults\.|sluice: the ledger has faults)\n$`, string(output), statement)
	case strings.Contains(statement, "curl "):
		w.whileRunning("sluice serve", func(url string) {
			w.runToEnd(strings.ReplaceAll(statement, "http://127.0.0.1:8642", url))
		})
	case keepsRunning.MatchString(statement) && !endsByItself.MatchString(statement):
		w.whileRunning(statement, func(string) {})
	case printsATable.MatchString(statement) && !choosesOutput.MatchString(statement):
		shown, err := w.onTerminal(statement, 80, 0)
		assert.NoError(w.t, err, "%s\n%s", statement, shown)
		assert.NotRegexp(w.t, "(?m)^[^`\n]{81}", shown, statement)
	default:
		w.runToEnd(statement)
	}
}
