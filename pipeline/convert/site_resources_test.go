package convert_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
)

func TestGPUsUnderTheSitesOwnNames(t *testing.T) {
	const named = "gpu_consumable: {name: cards, model: kind}"
	for _, c := range []struct {
		settings, allocated string
		gpus                *float64
		label               string
	}{
		{"", "complex/ngpus@job=3,cpu=8,label/ngpus:gpu_type:t4=3,node=2", new(3.0), "t4"},
		{"", "complex/licences@job=3,cpu=8,node=1", new(0.0), ""},
		{"", "complex/nvgpu@job=3,cpu=8,node=1", nil, ""},
		{"", "complex/v100@job=3,cpu=8,node=1", nil, ""},
		{named, "complex/cards@job=2,cpu=8,label/cards:kind:t4=2,label/cards:os:rocky=2,node=1", new(2.0), "t4"},
		{"", "complex/ngpus_physical=2,cpu=1,node=1", new(2.0), ""},
		{"", "complex/ngpus_physical=2,cpu=8,node=2", nil, ""},
		{"gpu_consumable: {per: slot}", "complex/ngpus_physical=2,cpu=8,node=2", new(16.0), ""},
		{
			"gpu_consumable: {per: host}", "complex/ngpus_physical=2,cpu=8,label/ngpus_physical:gmodel:t4=2,node=2",
			new(4.0), "t4",
		},
	} {
		run := newSite(t).settings(c.settings).convert(hourLong(june, "", c.allocated))
		assert.Equal(t, c.gpus, run.GPUs, c.allocated)
		assert.Equal(t, c.label, run.GPUType, c.allocated)
		assert.Equal(t, c.gpus == nil, run.Notes&schemas.NoteGPUConsumableUnknown != 0, c.allocated)
	}
}

func TestAnExclusiveRunWithoutItsStartTakesItsSizeFromItsNodes(t *testing.T) {
	job := hourLong(june, "n[1-2]", "complex/ngpus@job=1,cpu=1,node=2")
	job.SetTraits(schemas.TraitWholeNodes)
	run := newSite(t).convert(job)
	assert.Nil(t, run.CPUs)
	assert.Nil(t, run.GPUs)
	run = newSite(t).snapshot(march, "NodeName=n[1-2] CPUs=8 Gres=gpu:t4:4").convert(job)
	assert.Equal(t, new(uint32(16)), run.CPUs)
	assert.Equal(t, new(8.0), run.GPUs)
}

func TestARunOnAnExclusiveNodeIsUnknownUntilItsStartIsRead(t *testing.T) {
	const nodes = `{"pbs_server": "c", "nodes": {
		"n1": {"resources_available": {"ncpus": 8, "ngpus": 4}, "sharing": "force_exclhost"},
		"n2": {"sharing": "ignore_excl", "resources_available": {"ncpus": 8, "ngpus": 4}}}}`
	testSite := newSite(t).snapshot(march, nodes)
	gpus := func(node string, traits schemas.Traits) float64 {
		job := hourLong(june, node, "cpu=1,gres/gpu=1,node=1")
		job.SetTraits(traits)
		return orUnknown(testSite.convert(job).GPUs)
	}
	assert.Equal(t, []float64{unknown, 1, 1},
		[]float64{gpus("n1", schemas.TraitStartUnseen), gpus("n2", schemas.TraitStartUnseen), gpus("n1", 0)})
}

func TestAResourceOnTheNodesMayBeGPUsUntilTheirNameIsKnown(t *testing.T) {
	const nodes = `{"nodes": {"n1": {"resources_available": {"ncpus": 8, "cards": 4%s}}}}`
	for _, traits := range []schemas.Traits{0, schemas.TraitWholeNodes} {
		job := hourLong(june, "n2", "complex/cards@job=2,cpu=8,node=1")
		job.SetTraits(traits | schemas.TraitSiteResourceOnNodes)
		if traits != 0 {
			job.Nodes = "n1"
		}
		run := newSite(t).snapshot(march, fmt.Sprintf(nodes, "")).convert(job)
		assert.Nil(t, run.GPUs)
		assert.Contains(t, codes(run.Notes), "gpu_consumable_unknown")
		if traits == 0 {
			assert.Equal(t, new(2.0), newSite(t).settings("gpu_consumable: {name: cards}").convert(job).GPUs)
			assert.Equal(t, new(0.0), newSite(t).settings("gpu_consumable: {name: ngpus}").convert(job).GPUs)
			assert.Equal(t, new(0.0), newSite(t).snapshot(march, fmt.Sprintf(nodes, `, "ngpus": 1`)).convert(job).GPUs)
		}
	}
}
