package faults

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type scraped struct{ Cluster string }

func TestHungClusterDelaysNoOther(t *testing.T) {
	s, cli := newSite(t, 0, liveNode("well", 5*time.Hour, 500)), newCLI(t)
	file, err := os.ReadFile(s.path("site.yaml"))
	require.NoError(t, err)
	// Sorted before the other, and silent until the scraper that started it is gone.
	path := s.write("site.yaml", string(file)+`  hung: {exec: [sh, -c, "while kill -0 $PPID; do sleep 1; done"]}`)
	startService(t, "scraper", func() *exec.Cmd {
		return cli.Command("run", "--config", path, "--http-addr", "127.0.0.1:0")
	})
	unscraped := func() bool { return len(query[scraped](t, cli, "SELECT cluster FROM last_scrapes")) == 0 }
	for deadline := time.Now().Add(time.Minute); unscraped(); time.Sleep(200 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "no cluster was scraped")
	}
}

func TestLocalClusterIsFoundAndBookedOnce(t *testing.T) {
	s, cli := newSite(t, 0, liveNode("here", 5*time.Hour, 500)), newCLI(t)
	for name, script := range map[string]string{
		"sacct": "exec " + s.fakeslurm + " " + s.path("here.json") +
			` env SLURM_TIME_FORMAT=$SLURM_TIME_FORMAT sacct "$@"`,
		"scontrol": "echo 'ClusterName = here'", "sacctmgr": "exit 1", "sprio": "exit 1",
	} {
		require.NoError(t, os.WriteFile(s.path(name), []byte("#!/bin/sh\n"+script), 0o700))
	}
	cli.Env = append(cli.Env, "PATH="+s.dir)
	const clusters = "SELECT DISTINCT cluster AS Cluster FROM jobs"
	cli.Must("scrape", "--once")
	assert.Equal(t, []scraped{{"here"}}, query[scraped](t, cli, clusters))

	result := cli.Run("scrape", "--once", "--config", s.write("two.yaml", "clusters: {here: {}, elsewhere: {}}"))
	require.Zero(t, result.Code, result.Stderr)
	assert.Contains(t, result.Stderr, "cluster=elsewhere")
	assert.Equal(t, []scraped{{"here"}}, query[scraped](t, cli, clusters))
}
