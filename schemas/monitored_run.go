package schemas

// MonitoredRun is what it takes to find a run in a monitoring system, and to tell whether enough of it was seen.
type MonitoredRun struct {
	Key RunKey
	// JobID is the scheduler's own id, which other runs may have at other times.
	JobID uint64
	// The run lasted for [Start, End), in Unix seconds. It may still be running at End.
	Start, End int64
	// Each count is 0 if it is unknown.
	GPUs, CPUs, Nodes int
}
