package convert_test

import (
	"fmt"
	"testing"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/schemas"
)

// BenchmarkRow converts runs of 2,000 shapes on 500 nodes, with a new converter for each insert's worth of them.
func BenchmarkRow(b *testing.B) {
	book := newSite(b).settings(a100).snapshot(march, maxTRES+both+"NodeName=n[1-500] CPUs=48 Gres=gpu:a100:4").book
	var jobs []*schemas.Job
	for i := range 2000 {
		held := fmt.Sprintf("billing=4000,cpu=%d,gres/gpu=1,gres/gpu:a100=1,mem=%d,node=1", 1+i%8, 1024+i)
		jobs = append(jobs, with(hourLong(june, fmt.Sprint("n", 1+i%500), held), func(j *schemas.Job) {
			j.Requested = held
		}))
	}
	reports := inOrder(2, jobs...)
	var converter *convert.Converter
	for i := 0; b.Loop(); i++ {
		if i%100_000 == 0 {
			converter = convert.New(book)
		}
		converter.Row(&reports[i%len(reports)])
	}
}
