package prometheus

import (
	"fmt"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

func TestManyCoresDoNotMakeUpForTimeThatWasNotSeen(t *testing.T) {
	const hour, cores = 3600, 32
	for _, c := range []struct {
		nodesSeen, secondsSeen int
		measured               bool
	}{{2, hour, true}, {2, hour / 6, false}, {1, hour, false}} {
		r := &run{MonitoredRun: schemas.MonitoredRun{End: hour, CPUs: 2 * cores, Nodes: 2}}
		var halfBusy []model.SamplePair
		for at := 0; at < c.secondsSeen; at += 30 {
			halfBusy = append(halfBusy,
				model.SamplePair{Timestamp: model.TimeFromUnix(int64(at)), Value: model.SampleValue(at / 2)})
		}
		for core := range c.nodesSeen * cores {
			r.add(site.MetricCPU, 1, model.Metric{
				"instance": model.LabelValue(fmt.Sprint(core / cores)), "core": model.LabelValue(fmt.Sprint(core)),
			}, halfBusy)
		}
		if cpu := r.finish().GetCpuUtilization(); c.measured {
			assert.InDelta(t, 0.5, cpu.GetMean(), 1e-9)
		} else {
			assert.Nil(t, cpu, c)
		}
	}
}
