package slurmlab_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/ops/test/slurmlab"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestTheFirstRunPricesEarlierJobsAndSaysWhatIsLeft(t *testing.T) {
	lab := slurmlab.Start(t)
	older := lab.Submit("alice", "sleep 2", "--gres=gpu:1")
	lab.Drain()
	lab.Run("scontrol", "update", "PartitionName=gpu", "TRESBillingWeights=CPU=222.22,GRES/gpu=3000")
	newer := lab.Submit("alice", "sleep 2", "--gres=gpu:2")
	lab.Drain()

	cli := newCLI(t, "UTC", site.Access{Exec: []string{lab.Exec()}})
	service := testbed.StartService(t, cli.Command("run", "--http-addr", "127.0.0.1:0"))
	for _, condition := range []string{
		"jobs WHERE billed_gpus = 2 AND rgu > 0 AND notes = ['inferred_rates'] AND job_id = " + newer,
		fmt.Sprint("last_scrapes WHERE scraped > ", time.Now().Unix()),
	} {
		lab.Await(condition, func() bool { return len(rows(t, cli, "SELECT 1 FROM "+condition)) > 0 })
	}
	service.Await("sluice rates add --cluster lab --since 20")
	service.Await("label=h100 .*H100-SXM5-80GB")

	assert.NotContains(t, service.Stop(), "label=v100", "the site file names it")
	assert.Equal(t, []string{older}, rows(t, cli, "SELECT job_id FROM jobs WHERE has(notes, 'no_rates')"))
}
