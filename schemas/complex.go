package schemas

import (
	"slices"
	"strings"
)

// These follow the name of a Grid Engine request that holds only for a parallel job's first task, or for its others.
const (
	ScopeMaster = "@master"
	ScopeSlave  = "@slave"
)

// IsUsualGPUComplex reports whether a Grid Engine complex has one of the names that always stand for a count of GPUs.
func IsUsualGPUComplex(name string) bool {
	return slices.Contains([]string{"gpu", "gpus", "ngpu", "ngpus"}, strings.ToLower(name))
}
