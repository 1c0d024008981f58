package acceptance

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func TestMain(m *testing.M) {
	runIfSchedulerCommand()
	testbed.Main(m)
}

// user runs commands on a data folder of their own.
type user struct {
	*testbed.CLI
	t *testing.T
}

func newUser(t *testing.T) user { return user{testbed.NewCLI(t), t} }

// ask returns a query's result as CSV, without the header.
func (u user) ask(sql string) string {
	_, rows, _ := strings.Cut(u.Must("sql", "-o", "csv", sql), "\n")
	return strings.TrimSpace(rows)
}

func (u user) file(name, content string) string {
	path := filepath.Join(u.t.TempDir(), name)
	require.NoError(u.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (u user) lab(name string) string { return fixture.Testdata(u.t, "slurm-22.05", name) }

func read(t *testing.T, path string) string {
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(content)
}

// configureLab gives clusters the captured cluster's GPUs, and its slurm.conf
// files but for the one whose number is left out.
func (u user) configureLab(leftOut string, clusters ...string) {
	site := "clusters:\n"
	for _, cluster := range clusters {
		site += "  " + cluster + ": {gpus: [{type: v100, model: V100-SXM2-16GB}, " +
			"{type: a100, model: A100-SXM4-40GB}, {type: h100, model: H100-SXM5-80GB}]}\n"
		for line := range strings.Lines(read(u.t, u.lab("events.log"))) {
			if words := strings.Fields(line); words[2] == "conf" && words[3] != leftOut+":" {
				u.Must("rates", "add", "--cluster", cluster, "--since", words[1], u.lab("slurm.conf."+words[3][:1]))
			}
		}
	}
	u.Must("apply", u.file("site.yaml", site))
}
