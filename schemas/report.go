package schemas

// Report is one report of a run, with its place in the jobs stream.
type Report struct {
	Job *Job
	// Hash is that of the encoded job.
	Hash uint64
	Envelope
}

// Envelope is what the reports of one message have in common.
type Envelope struct {
	// Cluster comes from the subject, which NATS's permissions vouch for. It is empty for a site-wide event.
	Cluster  string
	Sequence uint64
	// Received is when the stream stored the message, in Unix seconds.
	Received int64
	// Change is the number of the import or repair that published the message. It is 0 for a scraper's.
	Change uint64
	// Replaces says that the reports win even over those that state more facts.
	Replaces bool
	// FormatVersion is that of the build that published the message; 0 if the message names none.
	FormatVersion int
}

// Irregular is a set of reasons why a run's row may need more than its report of the greatest version. If the reports
// of a run differ in these, a worker reads them all again and works out the row from them. The bits are stored.
type Irregular uint8

// The reasons.
const (
	// IrregularOpen is no reason by itself. It tells the reports of open runs from those of ended ones.
	IrregularOpen Irregular = 1 << iota
	// IrregularOnTheHour marks a start or an end on the hour, where one piece of a run may meet another.
	IrregularOnTheHour
	// IrregularRepeatedHour marks a submit time that may be the later one of two.
	IrregularRepeatedHour
	// IrregularResized marks the record before a resize, whose allocation Slurm may have overwritten.
	IrregularResized
	// IrregularNoNodes marks a run that started, and whose record does not say where.
	IrregularNoNodes
	// IrregularReplaces marks a report of `import --replace`.
	IrregularReplaces
	// IrregularFormat1 marks a report of format 1.
	IrregularFormat1
	// IrregularLabels marks a record that lacks the group or the QOS, which another may state, or that has a wckey or
	// a reservation, which another may lack.
	IrregularLabels
)

// IndexEntry says where in the jobs stream a report of a run is.
type IndexEntry struct {
	Sequence, Change uint64
	Irregular        Irregular
	// Shape tells apart the irregular reports that differ in their times or their allocation, and the
	// reports that state different parts of what the run used.
	Shape uint32
}

// IndexedRun is a run with all its entries in the index of reports.
type IndexedRun struct {
	Cluster string
	Key     RunKey
	Entries []IndexEntry
}

// Extents gives, by cluster, the first and the last submit time of some runs.
type Extents map[string][2]int64

// Include widens a cluster's extent to hold the submit times from first to last.
func (e Extents) Include(cluster string, first, last int64) {
	if known, found := e[cluster]; found {
		first, last = min(first, known[0]), max(last, known[1])
	}
	e[cluster] = [2]int64{first, last}
}

// RunFilter picks stored runs of one cluster.
type RunFilter struct {
	Cluster string
	// From and To bound the submit time to [From, To), in Unix seconds.
	From, To int64
	// ReachFrom leaves out the runs that were over before it.
	ReachFrom int64
	// IDs are those of the runs' keys; nil for all.
	IDs []uint64
}

// StoredKey is what it takes to tell whether a record repeats a stored run.
type StoredKey struct {
	Key    RunKey
	Change uint64
	// Hash is the low half of the winning report's; 0 for a row that was put together from several.
	Hash uint32
}
