package convert_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestGridEngineConsumables(t *testing.T) {
	for _, c := range []struct {
		consumable, requests string
		want                 float64
	}{
		{"", "complex/gpu=2,cpu=4", unknown},
		{"per: slot", "complex/gpu=2,cpu=4", 8},
		{"per: job", "complex/cuda=1,complex/gpu=2,cpu=4", 2},
		{"per: host", "complex/gpu=2,cpu=4", unknown},
		{"name: cuda, per: slot", "complex/cuda=1,complex/gpu=2,cpu=4", 4},
		{"", "complex/gpu=0,complex/h_vmem=9,cpu=4", 0},
		{"", "complex/GPU=2,cpu=1", 2},
		{"", "complex/gpu_mem=16,complex/ngpus=2,cpu=1", 2},
		{"", "complex/gpu_card=2,cpu=1", unknown},
		{"name: gpu", "complex/gpu_mem=2,cpu=1", 0},
		{"", "complex/gpu=1,complex/gpus=2,cpu=1", unknown},
		{"", "complex/gpu@master=1,cpu=64", 1},
		{"", "complex/gpu@master=0,complex/gpu@slave=1,cpu=8", unknown},
		{"per: slot", "complex/gpu@master=0,complex/gpu@slave=1,cpu=8", 7},
		{"per: slot", "complex/gpu=1,complex/gpu@master=4,cpu=8", 11},
		{"per: slot", "complex/gpu=4294967297,cpu=1", unknown},
	} {
		job := hourLong(june, "n1", c.requests)
		job.Format = schemas.Format_FORMAT_GRIDENGINE
		run := newSite(t).settings("gpu_consumable: {" + c.consumable + "}").convert(job)
		assert.Equal(t, c.want, orUnknown(run.GPUs), c)
		if c.consumable == "" {
			assert.Equal(t, c.want == unknown, run.Notes&schemas.NoteGPUConsumableUnknown != 0, c)
		}
	}
}
