package damage

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// The stores' folders in a data folder.
const (
	natsFolder   = "nats"
	engineFolder = "clickhouse"
)

// totals is a report to which every import and every rate of a history makes a difference.
// A table rounds away the digits that depend on the order of a sum.
var totals = strings.Fields("usage --by account --with overbilling --from 2025-03-01 --to 2025-05-01 -o table")

// site is a data folder whose servers run only during a command, so that its files can be changed in between.
type site struct {
	*testbed.CLI
	t *testing.T
}

func newSite(t *testing.T) *site { return &site{testbed.NewColdCLI(t), t} }

// history is a data folder at two times, with the totals that it had at the later.
type history struct {
	older, latest *site
	totals        string
}

// newHistory makes three imports, of which the last also corrects runs of the first, and two changes of rates.
func newHistory(t *testing.T) history {
	h := history{latest: newSite(t)}
	stop := h.latest.start()
	h.latest.Must(h.latest.importOf(1, 200, "first")...)
	h.latest.Must(h.latest.ratesOf("2025-01-01", 100)...)
	stop()
	h.older = h.latest.clone(t)
	stop = h.latest.start()
	h.latest.Must(h.latest.importOf(201, 400, "second")...)
	h.latest.Must(h.latest.importOf(151, 200, "third")...)
	h.latest.Must(h.latest.ratesOf("2025-04-01", 50)...)
	h.totals = h.latest.Must(totals...)
	stop()
	require.Regexp(t, `first +150 .*\n.*second +200 .*\n.*third +50 `, h.totals)
	return h
}

// importOf returns the command that imports runs of 8 GPU-hours, three hours apart from March 2025 on.
func (s *site) importOf(first, last int, account string) []string {
	var text strings.Builder
	text.WriteString("JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES\n")
	for id := first; id <= last; id++ {
		start := 1740787200 + id*3*3600
		fmt.Fprintf(&text, "%d|ada|%s|gpu|COMPLETED|%d|%[3]d|%d|billing=800,cpu=8,gres/gpu=4,gres/gpu:t4=4,node=1\n",
			id, account, start, start+7200)
	}
	return []string{"import", "--cluster", "lab", s.write("jobs.txt", text.String())}
}

func (s *site) ratesOf(since string, billing int) []string {
	weights := s.write("weights.csv", fmt.Sprintf("gpu_type,billing\nt4,%d\n", billing))
	return []string{"rates", "add", "--cluster", "lab", "--since", since, weights}
}

func (s *site) write(name, text string) string {
	path := s.newPath(name)
	require.NoError(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (s *site) newPath(name string) string { return filepath.Join(s.t.TempDir(), name) }

func (s *site) clone(t *testing.T) *site {
	clone := newSite(t)
	clone.take(s, natsFolder)
	clone.take(s, engineFolder)
	return clone
}

// take replaces a store's folder with that of another site. New ports keep the two apart.
func (s *site) take(from *site, store string) {
	s.remove(store)
	output, err := exec.Command("cp", "-a", filepath.Join(from.DataDir, store), s.DataDir).CombinedOutput()
	require.NoError(s.t, err, "%s", output)
	s.remove(store, "access.json")
}

func (s *site) remove(elem ...string) {
	require.NoError(s.t, os.RemoveAll(filepath.Join(s.DataDir, filepath.Join(elem...))))
}

// files lists those below a folder of the site that are not empty, and whose names match a pattern.
func (s *site) files(folder, pattern string) (paths []string) {
	walk := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if matches, _ := filepath.Match(pattern, entry.Name()); err == nil && matches && info.Size() > 0 {
			paths = append(paths, path)
		}
		return err
	}
	require.NoError(s.t, filepath.WalkDir(filepath.Join(s.DataDir, folder), walk))
	require.NotEmpty(s.t, paths, "%s in %s", pattern, folder)
	return paths
}

func (s *site) edit(path string, change func([]byte) []byte) {
	content, err := os.ReadFile(path)
	require.NoError(s.t, err)
	require.NoError(s.t, os.WriteFile(path, change(content), 0o600))
}

// start keeps the servers up until stop, so that each command is quick.
func (s *site) start() (stop func()) {
	_, stop, err := s.serve()
	require.NoError(s.t, err)
	return stop
}

// serve starts the site's servers, and returns commands to which they are external ones. Those know nothing of
// the data folder, so no change to its files gives them a hint.
func (s *site) serve() (external *site, stop func(), err error) {
	nats, err := embedded.NATS(s.t.Context(), s.DataDir)
	if err != nil {
		return nil, nil, err
	}
	engine, err := embedded.ClickHouse(s.t.Context(), s.DataDir, nil)
	if err != nil {
		return nil, nil, errors.Join(err, nats.Close())
	}
	stop = func() { assert.NoError(s.t, errors.Join(nats.Close(), engine.Close())) }
	s.t.Cleanup(stop)
	return &site{testbed.NewRemoteCLI(s.t, nats.URL, engine.URL), s.t}, stop, nil
}

func (s *site) external() *site {
	external, _, err := s.serve()
	require.NoError(s.t, err)
	return external
}

// fails runs a command that must fail, and say each of some things. It returns all that it said.
func (s *site) fails(args []string, says ...string) string {
	s.t.Helper()
	result := s.Run(args...)
	assert.Equal(s.t, 1, result.Code, "sluice %s\n%s%s", args, result.Stdout, result.Stderr)
	for _, text := range says {
		assert.Contains(s.t, result.Stderr, text, args)
	}
	return result.Stderr
}

func (s *site) salvage(flags ...string) []string {
	return append([]string{"salvage", s.newPath("salvaged.zip")}, flags...)
}
