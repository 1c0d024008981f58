package schemas

import (
	"slices"
	"strings"
)

// Where a scheduler has no GPUs of its own, a site defines a resource that counts them, and perhaps another that names
// their model. Reports keep the site's names, so that a change of the site file re-prices the runs.

// These follow the name of a request that holds only for a parallel job's first task, only for its others, or for
// the job as a whole.
const (
	ScopeMaster = "@master"
	ScopeSlave  = "@slave"
	ScopeJob    = "@job"
)

var (
	usualGPUCounts = []string{"gpu", "gpus", "ngpu", "ngpus", "ngpus_physical"}
	usualGPUModels = []string{"gpu_type", "gpu_model", "gputype", "gpumodel", "gpu_name", "gmodel"}
	gpuHints       = []string{"gpu", "cuda", "nvidia", "accel"}
)

// IsUsualGPUComplex reports whether a resource has one of the names that always stand for a count of GPUs.
func IsUsualGPUComplex(name string) bool {
	return slices.Contains(usualGPUCounts, strings.ToLower(name))
}

// IsUsualGPUModelResource reports whether a resource has one of the names that always stand for a GPU's model.
func IsUsualGPUModelResource(name string) bool {
	return slices.Contains(usualGPUModels, strings.ToLower(name))
}

// HintsAtGPUs reports whether a resource's name suggests that it counts GPUs.
func HintsAtGPUs(name string) bool {
	name = strings.ToLower(name)
	return slices.ContainsFunc(gpuHints, func(hint string) bool { return strings.Contains(name, hint) })
}

// LabelTRES returns the name under which a list of resources has the part of a counted resource that was asked for
// together with another resource's value, as in label/ngpus:gpu_type:a100.
func LabelTRES(counted, resource, value string) string {
	return TRESLabel + notInNames.Replace(counted+":"+resource+":"+value)
}

var notInNames = strings.NewReplacer(",", "_", "=", "_")

// SplitLabelTRES is the inverse of LabelTRES.
func SplitLabelTRES(name string) (counted, resource, value string, ok bool) {
	name, ok = strings.CutPrefix(name, TRESLabel)
	counted, name, _ = strings.Cut(name, ":")
	resource, value, _ = strings.Cut(name, ":")
	return counted, resource, value, ok
}
