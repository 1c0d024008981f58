package simulate

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
)

// Use is what a run made of what it held. Each is a share, from 0 to 1.
type Use struct{ CPU, Memory, GPU float64 }

// Use follows from the run's owner, who has habits, and its id. About one user in six leaves GPUs idle.
func (r *Run) Use() Use {
	hash := fnv.New64a()
	hash.Write([]byte(r.User))
	habits, chance := rand.New(rand.NewPCG(hash.Sum64(), 0)), rand.New(rand.NewPCG(hash.Sum64(), r.JobID))
	draw := func(low, high float64) float64 {
		return (low + (high-low)*habits.Float64()) * (0.8 + 0.2*chance.Float64())
	}
	use := Use{CPU: draw(0.25, 1), Memory: draw(0.1, 0.95), GPU: draw(0.45, 1)}
	if habits.IntN(6) == 0 {
		use.GPU /= 10
	}
	return use
}

// StepFields are TextFields and the columns in which a batch step tells what its run used.
var StepFields = slices.Concat(TextFields, []string{"Reservation", "TotalCPU", "TRESUsageInTot"})

// JobstatsFields are TextFields and the column that has the summary of Jobstats.
var JobstatsFields = slices.Concat(TextFields, []string{"Reservation", "AdminComment"})

func (r *Run) hasRun() bool { return r.Start != 0 && r.End != 0 }

func appendTotalCPU(row []byte, r *Run) []byte {
	var seconds int64
	if r.hasRun() {
		seconds = int64(r.Use().CPU * float64(r.Elapsed*int64(r.CPUs)))
	}
	return fmt.Appendf(row, "%d-%02d:%02d:%02d", seconds/86400, seconds/3600%24, seconds/60%60, seconds%60)
}

// appendStepUsage gives peaks, so the GPUs' is above their mean.
func appendStepUsage(row []byte, r *Run) []byte {
	use := r.Use()
	if row = append(row, "energy=0,"...); r.GPUs > 0 {
		row = fmt.Appendf(row, "gres/gpuutil=%.0f,", min(2*use.GPU, 1)*100*float64(r.GPUs))
	}
	return fmt.Appendf(row, "mem=%.0fK", use.Memory*float64(r.MemMiB)*1024)
}

// stepColumn returns a field of the row that sacct prints for a run's batch step.
func stepColumn(field string, ofRun column) column {
	switch field {
	case "JobID", "JobIDRaw":
		return func(row []byte, r *Run) []byte { return append(ofRun(row, r), ".batch"...) }
	case "Cluster", "Account", "State", "Start", "End", "ElapsedRaw", "TotalCPU":
		return ofRun
	case "TRESUsageInTot":
		return appendStepUsage
	}
	return func(row []byte, _ *Run) []byte { return row }
}

// jobstatsColumn sums a run up as if it had one node.
func jobstatsColumn() column {
	var packed bytes.Buffer
	packer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression) // the level is valid, and the quickest to reset
	return func(row []byte, r *Run) []byte {
		if !r.hasRun() {
			return row
		} else if r.Elapsed < 120 {
			return append(row, "JS1:Short"...)
		}
		use, memory := r.Use(), float64(r.MemMiB<<20)
		var gpus []byte
		for i := range r.GPUs {
			gpus = fmt.Appendf(gpus, `"%d":%.1f,`, i, 100*use.GPU)
		}
		packed.Reset()
		packer.Reset(&packed)
		fmt.Fprintf(packer, `{"total_time":%d,"gpus":%d,"nodes":{"n":{"cpus":%d,"total_time":%.1f,`+
			`"total_memory":%.0f,"used_memory":%.0f,"gpu_utilization":{%s}}}}`, r.Elapsed, r.GPUs, r.CPUs,
			use.CPU*float64(r.Elapsed*int64(r.CPUs)), memory, use.Memory*memory, bytes.TrimSuffix(gpus, []byte(",")))
		_ = packer.Close() // a buffer takes all
		return base64.StdEncoding.AppendEncode(append(row, "JS1:"...), packed.Bytes())
	}
}
