package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas"
)

func pages(t *testing.T) []string {
	paths, err := filepath.Glob(filepath.Join(fixture.Root(t), "docs", "*.md"))
	require.NoError(t, err)
	return append(paths, filepath.Join(fixture.Root(t), "README.md"))
}

func blocks(page, language string) (found []string) {
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		found = append(found, match[1])
	}
	return found
}

// commandLine is a sluice command up to any pipe, redirection or comment.
var commandLine = regexp.MustCompile(`(?m)^\s*sluice ((?:'[^']*'|"[^"]*"|[^\n|>#&'"])+)`)

func commandsIn(text string) (lines []string) {
	for _, match := range commandLine.FindAllStringSubmatch(strings.ReplaceAll(text, "\\\n", " "), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

// shell runs a command line from the repository's root, so that its quoting is tested too.
func (u user) shell(line string) (string, error) {
	command := exec.CommandContext(u.t.Context(), "sh", "-c", `"$0" `+line, testbed.Binary(u.t))
	command.Env, command.Dir = u.Env, fixture.Root(u.t)
	out, err := command.CombinedOutput()
	return string(out), err
}

// asks are the commands that only read. Others need files or clusters that the
// docs make up, so just their flags are checked.
var asks = []string{"allocations", "arrays", "check", "explain", "fairshare", "groups", "jobs", "limits", "rgus", "sql", "status", "usage", "waits"}

func TestTheDocsCommandsWork(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Must("demo", "--jobs", "20000")
	u.Env = append(u.Env, "SLUICE_DATA_DIR="+filepath.Join(u.DataDir, "demo"))
	ran := 0
	for _, path := range slices.Backward(pages(t)) { // the README loads the cluster that other pages name
		for _, line := range commandsIn(strings.Join(blocks(read(t, path), "sh"), "")) {
			runs := slices.Contains(asks, strings.Fields(line)[0]) && !strings.Contains(line, "--against-scheduler") ||
				strings.Contains(line, "testdata/") || strings.HasPrefix(line, "rates infer")
			if ran++; !runs {
				line, ran = line+" --help", ran-1
			}
			out, err := u.shell(line)
			assert.NoError(t, err, "%s: sluice %s\n%s", filepath.Base(path), line, out)
		}
	}
	assert.Greater(t, ran, 10)
}

func TestEveryCommandHasExamplesThatParse(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	listed := regexp.MustCompile(`(?m)^  ([a-z]+)  +[A-Z]`)
	var visit func(command ...string)
	visit = func(command ...string) {
		help := u.Must(append(slices.Clone(command), "--help")...)
		_, examples, found := strings.Cut(help, "Examples:")
		assert.True(t, found, "%v has no example", command)
		examples, _, _ = strings.Cut(examples, "\n\n")
		for _, line := range commandsIn(examples) {
			out, err := u.shell(line + " --help")
			assert.NoError(t, err, "sluice %s\n%s", line, out)
		}
		for _, match := range listed.FindAllStringSubmatch(help, -1) {
			if match[1] != "help" && match[1] != "completion" {
				visit(append(slices.Clone(command), match[1])...)
			}
		}
	}
	visit()
}

func TestTheDocsSiteFilesApply(t *testing.T) {
	t.Parallel()
	u, applied := newUser(t), 0
	for _, path := range pages(t) {
		for _, block := range blocks(read(t, path), "yaml") {
			if regexp.MustCompile(`(?m)^(clusters|rgu):`).MatchString(block) {
				result := u.Run("apply", "--dry-run", u.file("site.yaml", block))
				assert.Zero(t, result.Code, "%s: %s", path, result.Stderr)
				applied++
			}
		}
	}
	assert.NotZero(t, applied)
}

func TestTheDocsLinksLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
	for _, path := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(read(t, path), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(path), match[1]))
			assert.NoError(t, err, path)
		}
	}
}

func TestTheDocsListEveryNote(t *testing.T) {
	page := read(t, filepath.Join(fixture.Root(t), "docs", "accounting.md"))
	for _, note := range schemas.NoteCodes {
		assert.Contains(t, page, "| `"+note.Code+"` |")
	}
}
