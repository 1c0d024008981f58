package lsf

import (
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// gpuRequest is what a resource requirement says of GPUs. It is zero if it says nothing.
type gpuRequest struct {
	// name is the resource in rusage[], and per what follows its count: "task", "host", "job" or nothing.
	name, per, model string
	count            uint64
	// unsettled says that the job may have had GPUs, and that no single count can be read.
	unsettled bool
}

var (
	rusage = regexp.MustCompile(`rusage\s*\[([^\]]*)\]`)
	// reserved matches one resource of an rusage[], such as ngpus_physical=2.00/task.
	reserved = regexp.MustCompile(`(\w+)\s*=\s*([^\s,:|/]+)(?:/(\w+))?`)
	// selectsGPUs matches a condition that only hosts with GPUs meet.
	selectsGPUs = regexp.MustCompile(`\bngpus\w*\s*>`)
)

// parseGPURequest never fails: what it cannot read is unsettled.
func parseGPURequest(requirement string) (r gpuRequest, _ error) {
	var requests int
	for _, section := range rusage.FindAllStringSubmatch(requirement, -1) {
		for _, item := range reserved.FindAllStringSubmatch(section[1], -1) {
			name, value := item[1], item[2]
			count, err := strconv.ParseFloat(value, 64)
			switch {
			case name == "gmodel":
				r.model, _, _ = strings.Cut(value, "#")
			case !schemas.HintsAtGPUs(name) || err == nil && count == 0:
			case schemas.IsUsualGPUComplex(r.name) && !schemas.IsUsualGPUComplex(name): // such as the GPUs' memory
			case schemas.IsUsualGPUComplex(name) && !schemas.IsUsualGPUComplex(r.name):
				requests = 0
				fallthrough
			default:
				r.name, r.per, requests = name, item[3], requests+1
				if r.count = 0; err == nil && count == math.Trunc(count) && count > 0 && count <= math.MaxInt32 {
					r.count = uint64(count)
				}
			}
		}
	}
	// In 2*{...} + 4*{...} each part has hosts of its own, and after || comes what the job may have got instead.
	severalParts := requests > 1 || strings.Contains(requirement, "{") ||
		strings.Contains(strings.Join(rusage.FindAllString(requirement, -1), ""), "||")
	if requests > 0 && (r.count == 0 || severalParts) || requests == 0 && selectsGPUs.MatchString(requirement) {
		return gpuRequest{unsettled: true}, nil
	}
	if requests == 0 {
		return gpuRequest{}, nil
	}
	return r, nil
}

// tres returns the entries for a job of some size. A count that does not say what it is for is left for the site file
// to settle: it is for each host, unless the site reserves for each task.
func (r gpuRequest) tres(slots, hosts int64) []schemas.TRES {
	if r.count == 0 {
		return nil
	}
	count, scope := r.count, schemas.ScopeJob
	switch {
	case r.per == "task":
		count *= uint64(slots)
	case r.per == "host" && hosts > 0:
		count *= uint64(hosts)
	case r.per != "job":
		scope = ""
	}
	list := []schemas.TRES{{Name: schemas.TRESComplex + r.name + scope, Count: count}}
	if r.model != "" {
		list = append(list, schemas.TRES{Name: schemas.LabelTRES(r.name, "gmodel", r.model), Count: count})
	}
	return list
}
