package schemas

// RunIdentity is what it takes to tell whether two rows of the ledger with different keys are one run.
type RunIdentity struct {
	Key RunKey
	// JobID is the scheduler's own id; 0 if the record lacks it.
	JobID uint64
	User  string
	// Start and Until are those of a Run.
	Start, Until int64
	Ended        bool
	Traits       Traits
	// Sequence and Change are those of the report that stands.
	Sequence, Change uint64
}
