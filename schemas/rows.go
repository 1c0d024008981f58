package schemas

import "cmp"

// Run is one row of the ledger: a report of a run, and what follows from it.
// Times are Unix seconds, and 0 means "none".
type Run struct {
	// Job is the report. A Run is valid only as long as it is.
	Job *Job
	Key RunKey
	// Version orders the reports of one run: the greatest wins.
	Version Version
	// Hash is that of the report; 0 if the row was put together from several.
	Hash uint64
	// MergedChanges are the changes of the reports that such a row was put together from.
	MergedChanges []uint64
	// Start is the report's start, corrected where the scheduler's is known to be wrong; 0 if the run never started.
	Start int64
	// Until is how far the report proves the run to have run or waited.
	Until int64
	// Reach is the latest time to which scrapes may extend an open run without a new report; otherwise Until.
	Reach int64
	Notes Notes
	// HourlyCost is in the site's currency; nil if the run cannot be priced.
	HourlyCost *float64
	// Figures may be shared between runs.
	*Figures
}

// Elapsed returns the seconds that the report proves the run to have run.
func (r *Run) Elapsed() int64 {
	if r.Start == 0 {
		return 0
	}
	return max(0, r.Until-r.Start-r.Job.Suspended)
}

// PricedAt returns the instant whose rates price the run: its start or, if it has none, its submit time.
func (r *Run) PricedAt() int64 { return max(r.Start, r.Key.Submit) }

// Version is a 128-bit number.
type Version struct{ High, Low uint64 }

// Compare returns -1, 0 or 1.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.High, other.High), cmp.Compare(v.Low, other.Low))
}

// Figures is what a run held and was charged. Nil means unknown.
type Figures struct {
	CPUs, NodeCount, RequestedGPUs   *uint32
	MemMiB, Billing, ExpectedBilling *uint64
	// GPUs is fractional for a run that shares a GPU with others.
	GPUs, RGU, BilledGPUs, BilledRGU *float64
	// GPUType is the site's label and GPUModel what it resolved to. Several are
	// joined by " + ". Each is empty if unknown or if there are no GPUs.
	GPUType, GPUModel string
	// BilledBy names what set the billing: gpu, cpu, memory, sum or other.
	BilledBy string
	// BillingFraction is what truncation took off a billing that the audit confirms.
	BillingFraction float32
	// Scaling is what an hour on the run's nodes is worth.
	Scaling float64
	// QueuedModel is the model that the run asked for, and QueuedRGU the worth of what it asked for.
	QueuedModel string
	QueuedRGU   *float64
	// GPUParts is a GPUParts in JSON if the run held several models, and otherwise empty.
	GPUParts string
	// GPUWatts is the rated power of all its GPUs, and CPUWatts the site's figure for all its CPUs. 0 is unknown.
	GPUWatts, CPUWatts float64
	// OwnMeter says that a reading of energy covers this run and no other.
	OwnMeter bool
	// CO2ePerKWh is the kilograms for each kWh that the run draws, with the building's overhead. 0 is unknown.
	CO2ePerKWh float64
}

// GPUParts lists, model by model, the GPUs of a run that has several. Queries read the JSON names.
type GPUParts struct {
	// A model is empty, and its worth nil, where that is unknown.
	Models []string   `json:"models"`
	GPUs   []float64  `json:"gpus"`
	RGU    []*float64 `json:"rgu"`
}

// Provenance is what the rows of one message have in common.
type Provenance struct {
	Envelope
	// Revision is that of the rates that the worker had.
	Revision uint64
}

// RowWriter takes the rows of one insert. A failure shows when the insert ends.
type RowWriter interface {
	Run(*Provenance, *Run)
	// Index adds a report to the index, under a key.
	Index(*Provenance, RunKey, IndexEntry)
	// Rest adds the parts of a batch other than its jobs, such as rejects and measurements.
	Rest(*Provenance, *Batch)
	// FileSpan adds the first and the last instant that a message's runs from files prove.
	FileSpan(from *Provenance, since, until int64)
}

// Lookup is the whole content of a small derived table, for one cluster or for
// the site. It replaces, at once, the one of a lower version.
type Lookup struct {
	Kind string
	// Cluster is empty for the site.
	Cluster string
	Version uint64
	// Rows is a JSON array of objects.
	Rows []byte
}

// Identity ties a database to the streams that it is filled from.
type Identity struct {
	Database, Streams string
	// FirstRevision is that of the rates when the database was new. No row is
	// priced by an earlier one.
	FirstRevision uint64
}

// Repricing is a database's progress in following the rates.
type Repricing struct {
	// Step counts the times that this record was saved.
	Step uint64 `json:"step"`
	// Published is the revision that the lookups and deletions are up to.
	Published uint64 `json:"published"`
	// Repriced is the last revision whose changes have reached every run.
	Repriced uint64 `json:"settled"`
	// A pass is under way while Target is above Repriced. It has replayed the jobs
	// stream up to Position, and ends at Through.
	Target   uint64 `json:"target"`
	Position uint64 `json:"position"`
	Through  uint64 `json:"through"`
	// While an undo is carried out, it has read Restored of the ToRestore messages that it needs.
	Restored  uint64 `json:"restored"`
	ToRestore uint64 `json:"to_restore"`
}

// Fraction returns how far the undo or the pass that is under way has come. The total is 0 if there is none.
func (r Repricing) Fraction() (done, total uint64) {
	switch {
	case r.ToRestore > 0:
		return r.Restored, r.ToRestore
	case r.Target > r.Repriced:
		return r.Position, max(r.Through, 1)
	}
	return 0, 0
}
