package acceptance

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

const billedHeader = "JobID|User|Partition|State|Submit|Start|End|ElapsedRaw|AllocTRES\n"

// billedRecord is a run of 20 seconds that starts as many seconds after an instant as its id.
func billedRecord(id int, partition, gpuType string, cpus, memMiB, gpus, billing int) string {
	start := 1717200000 + id
	return fmt.Sprintf("%d|u1|%s|COMPLETED|%d|%[3]d|%d|20|", id, partition, start, start+20) +
		fmt.Sprintf("billing=%d,cpu=%d,gres/gpu:%s=%d,gres/gpu=%[4]d,mem=%dM\n", billing, cpus, gpuType, gpus, memMiB)
}

const labSite = "clusters: {lab: {gpus: [{type: v100, model: V100-SXM2-16GB}, {type: a100, model: A100-SXM4-40GB}]}}"

// threeJobs are too few to tell any weight.
var threeJobs = billedRecord(1, "gpu", "v100", 4, 1024, 2, 4400) +
	billedRecord(2, "typed", "a100", 40, 10240, 1, 8888) +
	billedRecord(6, "typed", "a100_3g.20gb", 2, 512, 1, 2000)

func TestInferenceChangesOnlyWhatTheRunsTell(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.Must("apply", u.file("site.yaml", labSite))
	u.Must("import", "--cluster", "lab", u.file("jobs.txt", billedHeader+threeJobs))
	events, checked := u.Must("tail", "--follow=false"), u.Run("check")
	assert.Equal(t, 1, checked.Code)

	assert.Equal(t, 3, strings.Count(u.Must("rates", "infer", "--cluster", "lab", "--apply"), "cannot tell"))
	assert.ElementsMatch(t, strings.Split(events, "\n"), strings.Split(u.Must("tail", "--follow=false"), "\n"))
	assert.Equal(t, checked, u.Run("check"))
	assert.Equal(t, "3", u.ask("SELECT countIf(notes = ['no_rates'] AND billed_gpus IS NULL) FROM jobs"))

	// What cannot be inferred keeps no rates, beside what can.
	jobs := billedHeader
	for i := range 12 {
		gpus := 1 + i%4
		jobs += billedRecord(10+i, "typed", "v100", 1+i%3, 1024<<(i%5), gpus, 2200*gpus)
	}
	u.Must("import", "--cluster", "lab", u.file("jobs.txt", jobs))
	u.Must("rates", "infer", "--cluster", "lab", "--apply")
	assert.Equal(t,
		"gpu,v100,no_rates,\ntyped,a100,no_rates,\ntyped,a100_3g.20gb,no_rates,\ntyped,v100,inferred_rates,30",
		u.ask("SELECT partition, gpu_type, arrayJoin(notes), sum(billed_gpus) FROM jobs GROUP BY ALL ORDER BY ALL"))
	assert.Equal(t, 1, u.Run("check").Code)
}
