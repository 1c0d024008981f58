package convert_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestPeaksCountOnlyWhereSlurmReadEveryGPU(t *testing.T) {
	conf := ""
	for node, release := range map[string]string{
		"new": "24.05.1", "newer": "26.05.3", "old": "24.05.0", "older": "23.02.3", "first": "23.02.2", "unsaid": "",
	} {
		conf += "NodeName=" + node + " CPUTot=8 Gres=gpu:t4:4 Version=" + release + "\n"
	}
	testSite := newSite(t).snapshot(march, conf)
	for _, c := range []struct {
		nodes, held string
		count       bool
	}{
		{"new", "gres/gpu=4", true}, {"new,newer", "gres/gpu=8", true},
		{"old", "gres/gpu=2", false}, {"new,old", "gres/gpu=4", false}, {"unsaid", "gres/gpu=2", false},
		{"elsewhere", "gres/gpu=2", false}, {"", "gres/gpu=2", false},
		{"old,older", "gres/gpu=2", true}, {"unsaid", "gres/gpu=1", true}, {"", "gres/gpu=1", true},
		{"first", "gres/gpu=1", false},
	} {
		job := hourLong(june, c.nodes, c.held)
		assert.Zero(t, testSite.convert(job).Notes&schemas.NoteGPUPeaksPartial, "%v has no peaks to doubt", c)
		job.Consumption = &schemas.Consumption{GpuPeaks: new(float32(0))}
		assert.Equal(t, c.count, testSite.convert(job).Notes&schemas.NoteGPUPeaksPartial == 0, c)
	}
}
