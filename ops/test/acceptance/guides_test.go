package acceptance

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

var update = flag.Bool("update", false, "rewrite the output in docs/guides from the real commands")

// guideStart is the tutorial's first block, from which every guide starts. Its history ends on a fixed day.
var guideStart = []string{
	"sluice demo --until 2025-07-01 --jobs 10000 --serve=false",
	"export SLUICE_DATA_DIR=~/" + demoFolder,
	"cd $SLUICE_DATA_DIR/files",
}

const (
	demoFolder = ".local/share/sluice/demo"
	guideWidth = 100
	// more, as the last line of some output, says that the guide shows only the lines before it.
	more = "…\n"
)

func isGuide(page string) bool { return strings.HasPrefix(page, "docs/guides/") }

var guideDemo struct {
	sync.Once
	folder string
}

// guideLedger returns the data folder that guideStart makes, with its servers stopped. It is made once.
func guideLedger(t *testing.T) string {
	guideDemo.Do(func() {
		w, parent := newWorkplace(t), filepath.Dir(testbed.Binary(t)) // That folder outlives the test.
		w.Env = append(w.Env, "SLUICE_DATA_DIR="+parent)
		w.runToEnd(guideStart[0])
		guideDemo.folder = filepath.Join(parent, "demo")
	})
	require.NotEmpty(t, guideDemo.folder, "the demo failed in another test")
	return guideDemo.folder
}

// newDemoWorkplace returns a workplace as it is after guideStart.
func newDemoWorkplace(t *testing.T) *workplace {
	w := newWorkplace(t)
	w.useLedger(copyFolder(t, guideLedger(t), filepath.Join(w.home, demoFolder)))
	w.dir = filepath.Join(w.DataDir, "files")
	return w
}

// TestGuides follows each guide as a reader would, and compares what a terminal shows with what the guide does.
// A block of sh is run, a block of console is run and compared, and one of YAML that starts with "# NAME" is saved.
func TestGuides(t *testing.T) {
	t.Parallel()
	start := strings.Join(guideStart, "\n") + "\n"
	tutorial := read(t, filepath.Join(fixture.Root(t), "docs", "guides", "first-hour.md"))
	require.Contains(t, tutorial, "```sh\n"+start+"```")
	for _, path := range pages(t) {
		if !isGuide(pageName(t, path)) {
			continue
		}
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			reader, page := &guideReader{workplace: newDemoWorkplace(t)}, read(t, path)
			fresh := fenced.ReplaceAllStringFunc(page, func(block string) string {
				match := fenced.FindStringSubmatch(block)
				if match[2] == start {
					return block
				}
				return "```" + match[1] + "\n" + reader.follow(match[1], match[2]) + "```"
			})
			if *update {
				require.NoError(t, os.WriteFile(path, []byte(fresh), 0o600))
			} else {
				assert.Equal(t, page, fresh, "go test ./ops/test/acceptance -run TestGuides -update")
			}
		})
	}
}

type guideReader struct {
	*workplace
	// token is the last that a command printed.
	token string
}

var (
	fileName = regexp.MustCompile(`^# (\S+)\n`)
	prompt   = regexp.MustCompile(`(?m)^\$ `)
	instant  = regexp.MustCompile(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ`)
)

// follow does what a block says, and returns the block as it should be.
func (r *guideReader) follow(language, text string) string {
	switch name := fileName.FindStringSubmatch(text); {
	case language == "yaml" && name != nil:
		r.write(name[1], text)
	case language == "sh":
		for _, statement := range runnable(statementsIn(text)) {
			r.run(statement)
		}
	case language == "console":
		var fresh strings.Builder
		for _, exchange := range prompt.Split(text, -1)[1:] {
			statement, shown, _ := strings.Cut(exchange, "\n")
			fresh.WriteString("$ " + statement + "\n" + r.show(statement, shown))
		}
		return fresh.String()
	}
	return text
}

func (r *guideReader) run(statement string) {
	folder, exportsFolder := strings.CutPrefix(statement, "export SLUICE_DATA_DIR=~/")
	switch {
	case exportsFolder:
		r.useLedger(filepath.Join(r.home, folder))
	case strings.HasPrefix(statement, "sluice token --person"):
		token, err := r.shell(statement).Output()
		require.NoError(r.t, err, statement)
		r.token = strings.TrimSpace(string(token))
	case strings.HasPrefix(statement, "export SLUICE_SERVER_URL="): // The test's own server stands in for the site's.
		r.Env = append(r.Env, "SLUICE_SERVER_URL="+r.serve())
	case strings.HasPrefix(statement, "export SLUICE_HTTP_TOKEN="):
		r.Env = append(r.Env, "SLUICE_HTTP_TOKEN="+r.token)
	case keepsRunning.MatchString(statement):
		r.whileRunning(statement, func(string) {})
	default:
		r.runToEnd(statement)
	}
}

// show returns the output of a statement, as much of it as the guide shows. The statement may fail only if the guide
// shows its error.
func (r *guideReader) show(statement, shown string) string {
	output, err := r.onTerminal(statement, guideWidth, 0)
	require.Equal(r.t, strings.Contains("\n"+shown, "\nsluice: "), err != nil, "%s\n%s", statement, output)
	output = instant.ReplaceAllStringFunc(output, func(text string) string {
		if at, _ := time.Parse(time.RFC3339, text); time.Since(at) < time.Hour {
			return "2025-07-01T09:00:00Z" // when the reader made a change
		}
		return text
	})
	if strings.HasSuffix(shown, "\n"+more) {
		lines, kept := strings.SplitAfter(output, "\n"), strings.Count(shown, "\n")-1
		return strings.Join(lines[:min(kept, len(lines))], "") + more
	}
	return output
}
