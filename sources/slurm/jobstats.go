package slurm

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	"github.com/sluice-hpc/sluice/schemas"
)

// Princeton's Jobstats leaves a summary of each ended job in its AdminComment: "JS1:", then JSON under gzip and base64.

// maxJobstatsBytes bounds an unpacked summary. That of a job on 4,000 nodes with 8 GPUs each is smaller.
const maxJobstatsBytes = 4 << 20

type jobstatsSummary struct {
	Seconds float64                 `json:"total_time"`
	GPUs    int                     `json:"gpus"`
	Nodes   map[string]jobstatsNode `json:"nodes"`
}

// jobstatsNode may lack any figure. Its maps are by GPU.
type jobstatsNode struct {
	CPUs           *float64            `json:"cpus"`
	CPUSeconds     *float64            `json:"total_time"`
	Memory         *float64            `json:"total_memory"`
	UsedMemory     *float64            `json:"used_memory"`
	GPUUtilization map[string]*float64 `json:"gpu_utilization"`
	GPUMemory      map[string]*float64 `json:"gpu_total_memory"`
	UsedGPUMemory  map[string]*float64 `json:"gpu_used_memory"`
}

// jobstatsReader keeps its buffers from one summary to the next.
type jobstatsReader struct{ unpacker *gzip.Reader }

// read returns nil if a comment has no summary that tells anything. `JS1:Short` and `JS1:None` do not.
func (r *jobstatsReader) read(comment string) *schemas.Jobstats {
	start := strings.Index(comment, "JS1:H4s")
	if start < 0 {
		return nil
	}
	if r.unpacker == nil {
		r.unpacker = new(gzip.Reader)
	}
	encoded := strings.Fields(comment[start+len("JS1:"):])[0]
	if r.unpacker.Reset(base64.NewDecoder(base64.StdEncoding, strings.NewReader(encoded))) != nil {
		return nil
	}
	r.unpacker.Multistream(false)
	text, err := io.ReadAll(io.LimitReader(r.unpacker, maxJobstatsBytes+1))
	var summary jobstatsSummary
	if err != nil || len(text) > maxJobstatsBytes || json.Unmarshal(text, &summary) != nil {
		return nil
	}
	if shares := summary.shares(); shares.SizeVT() > 0 {
		return shares
	}
	return nil
}

// shares follows the formulas of Jobstats. It adds in order of name, so that a record always gives the same event.
func (s *jobstatsSummary) shares() *schemas.Jobstats {
	var cpu, memory, gpu, gpuMemory fraction
	for _, name := range slices.Sorted(maps.Keys(s.Nodes)) {
		node := s.Nodes[name]
		cpu.add(node.CPUSeconds, node.CPUs)
		memory.add(node.UsedMemory, node.Memory)
		for _, id := range slices.Sorted(maps.Keys(node.GPUUtilization)) {
			gpu.add(node.GPUUtilization[id], new(100.0))
		}
		for _, id := range slices.Sorted(maps.Keys(node.GPUMemory)) {
			gpuMemory.add(node.UsedGPUMemory[id], node.GPUMemory[id])
		}
	}
	cpu.whole *= s.Seconds
	return &schemas.Jobstats{
		Cpu: cpu.share(len(s.Nodes)), Memory: memory.share(len(s.Nodes)),
		Gpu: gpu.share(s.GPUs), GpuMemory: gpuMemory.share(s.GPUs),
	}
}

// fraction is a sum of parts over a sum of wholes.
type fraction struct {
	part, whole float64
	terms       int
}

func (f *fraction) add(part, whole *float64) {
	if part != nil && whole != nil && *part >= 0 && *whole > 0 {
		f.part, f.whole, f.terms = f.part+*part, f.whole+*whole, f.terms+1
	}
}

// share is nil unless it has all of so many terms, or if it passes 1 by more than rounding can explain.
func (f *fraction) share(terms int) *float32 {
	if share := f.part / f.whole; f.terms >= terms && f.whole > 0 && share <= 1.01 {
		return new(float32(min(share, 1)))
	}
	return nil
}
