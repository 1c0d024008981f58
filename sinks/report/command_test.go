package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
)

func TestCommands(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	cli.Must("import", "--cluster", "lab", "--timezone", "UTC", writeFile(t, "jobs.psv",
		"JobID|User|Account|State|Submit|Start|End|Elapsed|AllocTRES|JobName\n"+
			"1|ada|rrg-ada_gpu|COMPLETED|2025-01-01T00:00:00|2025-01-01T00:00:00|2025-03-15T00:00:00|"+
			"73-00:00:00|cpu=1,gres/gpu:A100-SXM4-40GB=1|=1+1\n"+
			"2|guest|other|COMPLETED|2025-01-01T00:00:00|2025-01-01T00:00:00|2025-01-01T02:00:00|"+
			"02:00:00|cpu=1,gres/gpu:mystery=1|x\n"))
	cli.Must("people", "load", writeFile(t, "people.csv",
		"login,person,supervisor,split\nada,Ada,Babbage,0.75\nada,Ada,Somerville,\n"))
	cli.Must("awards", "load", writeFile(t, "awards.csv",
		"group_name,cluster_name,start,end,rgu_year,kind\nrrg-ada,lab,2025-01-01,2026-01-01,1.6,budget\n"))
	check := func(t *testing.T) {
		assert.Equal(t, []string{"Babbage|5256|0", "Somerville|1752|0", "||2"},
			keysOf(printed(t, cli, "usage", "--by", "supervisor"), "supervisor", "rgu_hours", "unknown_gpu_hours"))
		assert.Equal(t, []string{"rrg-ada|0.8|2.5|2025-05-27"},
			keysOf(printed(t, cli, "allocations", "--at", "2025-03-15"), "award", "used_years", "pace", "runs_out"))
	}
	check(t)
	cli.Must("replay")
	check(t)
	assert.Equal(t, []string{"guest|2"}, keysOf(printed(t, cli, "people", "unlisted"), "user", "gpu_hours"))
	assert.Equal(t, []string{"Somerville|0.25"},
		keysOf(printed(t, cli, "people", "list", "--supervisor", "Somerville"), "supervisor", "split"))
	assert.Equal(t, "job_id,name\n1,'=1+1\n",
		cli.Must("jobs", "--listed", "--fields", "job_id,name", "--output", "csv"))

	asked := []string{
		"usage", "--by", "user", "--user", "ada", "--user", "it's", "--every", "month", "--output", "json",
	}
	assert.Equal(t, cli.Must(asked...), cli.Must("sql", "--output", "json", cli.Must(append(asked, "--sql")...)))
	assert.Contains(t, cli.Run("usage").Stderr, "From 2025-01-01T00:00:00Z to 2025-03-15T00:00:01Z.")

	wrong := cli.Run("usage", "--by", "colour")
	assert.Equal(t, 2, wrong.Code)
	assert.True(t, strings.HasPrefix(wrong.Stderr, `sluice: --by: "colour" is not one of cluster, account`),
		wrong.Stderr)
}

func TestChainsAndGroupsOfRealSchedulers(t *testing.T) {
	t.Parallel()
	cli := testbed.NewCLI(t)
	cli.Must("rates", "add", "--cluster", "oar", "--since", "2020-01-01",
		fixture.Testdata(t, "oar-2.5.9", "oarnodes.json"))
	cli.Must("import", "--cluster", "oar", fixture.Testdata(t, "oar-2.5.9", "all-f-J.json"))
	assert.Equal(t, []string{"1|2|25"},
		keysOf(printed(t, cli, "arrays", "--array", "6"), "tasks", "runs", "lost_seconds"))

	cli.Must("import", "--cluster", "sge", fixture.Testdata(t, "gridengine-8.1.9", "accounting"))
	groups := byKey(printed(t, cli, "groups", "--cluster", "sge"), "group")
	for line := range strings.Lines(readFile(t, fixture.Testdata(t, "gridengine-8.1.9", "qacct-g.txt"))) {
		if words := strings.Fields(line); len(words) > 4 && words[0] != "GROUP" {
			require.Contains(t, groups, words[0])
			assert.InDelta(t, row{"cpu": words[4]}.number("cpu"), groups[words[0]].number("cpu_time_hours")*hour, 0.001)
			delete(groups, words[0])
		}
	}
	assert.Empty(t, groups)
}
