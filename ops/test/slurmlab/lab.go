// Package slurmlab gives a test a real Slurm cluster, with accounting and fake
// GPUs, in a network namespace of its own. up.sh describes the cluster: it is
// named lab, and its users are alice, bob and carol.
package slurmlab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

// Lab is a running cluster.
type Lab struct {
	// Dir holds all its state: etc/slurm.conf, log/, and work/, where commands run.
	Dir string
	// Current is whether it runs Slurm 24.11, and not the system's, which is 22.05 on Debian 12.
	Current bool

	tb       testing.TB
	unpacked string
}

// EachRelease runs a test in parallel on a cluster of the system's Slurm and on one of Slurm 24.11.
func EachRelease(t *testing.T, test func(*testing.T, *Lab)) {
	t.Parallel()
	for name, current := range map[string]bool{"system": false, "24.11": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, start(t, current))
		})
	}
}

// Start brings up a cluster of the system's Slurm, in some ten seconds, that ends with the test. It skips the test
// without root or Slurm.
func Start(tb testing.TB) *Lab { return start(tb, false) }

func start(tb testing.TB, current bool) *Lab {
	tb.Helper()
	for _, program := range []string{"slurmctld", "slurmd", "slurmdbd", "munged", "mariadbd", "ip"} {
		_, err := exec.LookPath(program)
		fixture.Require(tb, err == nil, program+" (see ops/test/slurmlab/up.sh)")
	}
	fixture.Require(tb, exec.Command("unshare", "--net", "--mount", "true").Run() == nil,
		"root, to make namespaces for Slurm")
	lab := &Lab{Current: current, tb: tb}
	if current {
		lab.unpacked = fixture.Debian13(tb, "")
	}
	// Not tb.TempDir: the lab's users must get in, and its sockets need short paths.
	dir, err := os.MkdirTemp("", "slurmlab")
	require.NoError(tb, err)
	lab.Dir = dir
	tb.Cleanup(func() {
		lab.script("down.sh")
		require.NoError(tb, os.RemoveAll(dir))
	})
	lab.Resume()
	return lab
}

func (l *Lab) script(name string) {
	l.tb.Helper()
	script := exec.Command("bash", filepath.Join(fixture.Root(l.tb), "ops", "test", "slurmlab", name))
	script.Env = append(os.Environ(), "SLURM_LAB="+l.Dir, "SLURM_UNPACKED="+l.unpacked)
	output, err := script.CombinedOutput()
	require.NoError(l.tb, err, "%s: %s", name, output)
}

// Exec is the prefix that runs a command inside the lab, for a site file's `exec`.
func (l *Lab) Exec() string { return filepath.Join(l.Dir, "in") }

// Run runs a command inside the lab as root, and returns its standard output. It must succeed.
func (l *Lab) Run(command ...string) string {
	l.tb.Helper()
	var stderr strings.Builder
	process := exec.Command(l.Exec(), command...)
	process.Dir, process.Stderr = filepath.Join(l.Dir, "work"), &stderr
	output, err := process.Output()
	require.NoError(l.tb, err, "%q: %s%s", command, output, stderr.String())
	return string(output)
}

// SQL runs a statement in slurmdbd's database, and returns its rows.
func (l *Lab) SQL(statement string) string {
	return l.Run("mariadb", "--no-defaults", "--skip-column-names", "--socket="+l.Dir+"/run/db.sock",
		"--execute="+statement, "slurm_acct_db")
}

// Submit queues a shell script as a user, with sbatch's options, and returns the job's id.
func (l *Lab) Submit(user, script string, options ...string) string {
	l.tb.Helper()
	command := append([]string{
		"runuser", "-u", user, "--", "sbatch", "--parsable", "--output=/dev/null", "--wrap=" + script,
	}, options...)
	return strings.TrimSpace(l.Run(command...))
}

// Await waits up to two minutes for a condition, which it tests on the caller's goroutine.
func (l *Lab) Await(what string, holds func() bool) {
	l.tb.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(200 * time.Millisecond) {
		require.True(l.tb, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// AwaitState waits until the controller shows a job in a state, such as RUNNING.
func (l *Lab) AwaitState(job, state string) {
	l.tb.Helper()
	l.Await("job "+job+" to be "+state, func() bool {
		return strings.Contains(l.Run("squeue", "--noheader", "--states=all", "--jobs="+job, "--format=%T"), state)
	})
}

// Drain waits until every job has ended and the database knows it.
func (l *Lab) Drain() {
	l.tb.Helper()
	l.Await("the queue to empty", func() bool { return l.Run("squeue", "--noheader") == "" })
	l.Await("the database to catch up", func() bool {
		return strings.Contains(l.Run("sdiag"), "DBD Agent queue size: 0") &&
			!strings.Contains(l.Run("sacct", "-aXDPn", "--starttime=now-1days", "--format=End"), "Unknown")
	})
}

// StopDatabase stops slurmdbd, until Resume.
func (l *Lab) StopDatabase() { l.stop("slurmdbd") }

// RestartController starts slurmctld afresh, which a change of plugins needs.
func (l *Lab) RestartController() {
	l.stop("slurmctld")
	l.Resume()
}

func (l *Lab) stop(daemon string) {
	l.tb.Helper()
	text, err := os.ReadFile(filepath.Join(l.Dir, "run", daemon+".pid"))
	require.NoError(l.tb, err)
	pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
	require.NoError(l.tb, err)
	require.NoError(l.tb, syscall.Kill(pid, syscall.SIGTERM))
	l.Await(daemon+" to end", func() bool {
		command, _ := os.ReadFile(filepath.Join("/proc", strconv.Itoa(pid), "cmdline"))
		return len(command) == 0
	})
}

// Resume starts the daemons that are not running.
func (l *Lab) Resume() {
	l.tb.Helper()
	l.script("up.sh")
}
