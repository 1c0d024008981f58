package imports

import (
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// Records are compared with the ledger in chunks of up to so many, or so many bytes. A cluster's first chunk is
	// always held, so most imports that are refused have published nothing.
	chunkRecords = 100_000
	chunkBytes   = 32 << 20
	// rememberedRuns bounds the memory that goes to counting each run once. Beyond it, a run that is listed again
	// in a later chunk may be counted again in the Outcome. The ledger has it once in any case.
	rememberedRuns = 1 << 19
	// mostWaitingRejects bounds the rejects that wait for a first sound record.
	mostWaitingRejects = 1000
	shownRejects       = 5
)

// Cluster receives one cluster's records, and counts them.
type Cluster struct {
	Name string
	// Records counts those that were read, and Rejected those that could not be.
	Records, Rejected uint64
	FirstRejects      []string
	// Earliest and Latest bound the records' submit times.
	Earliest, Latest int64
	Outcome

	parent *Import
	zone   *time.Location
	stored []stretch
	// vouched says that the records name this cluster themselves.
	vouched   bool
	publisher *stream.Publisher

	held        []heldRecord
	heldBytes   []byte
	chunks      int
	lastID      uint64
	heldRejects []*schemas.Reject
	// counted has the hashes of the keys that were counted, and latestCounted is the last of their submit times.
	counted       map[uint64]struct{}
	latestCounted int64
}

// heldRecord is a job that waits, encoded, in heldBytes[from:to].
type heldRecord struct {
	key      schemas.RunKey
	from, to int
}

func newCluster(parent *Import, name string, zone *time.Location) *Cluster {
	return &Cluster{
		Name: name, Earliest: schemas.LatestTime, parent: parent, zone: zone, stored: parent.stored[name],
		counted: map[uint64]struct{}{},
	}
}

// Job takes a record. One that is far in time from every stored run is new, and need not wait.
func (c *Cluster) Job(job *schemas.Job) error {
	if job.IsStateChange() { // it is no run, so there is nothing to count or compare
		return c.publish(job)
	}
	convert.MarkEdges(job, c.zone)
	key := job.Key()
	if c.lastID == 0 {
		for _, reject := range c.heldRejects {
			reject.NeighborId = key.ID
		}
	}
	c.Records, c.lastID = c.Records+1, key.ID
	c.Earliest, c.Latest = min(c.Earliest, job.Submit), max(c.Latest, job.Submit)
	if c.parent.Ledger == nil || c.chunks > 0 && !c.parent.DryRun && !c.nearStored(job.Submit) {
		if c.countOnce(key) {
			c.New++
		}
		return c.publish(job)
	}
	from, size := len(c.heldBytes), job.SizeVT()
	if from > chunkBytes/32 { // growing step by step would copy a large chunk several times
		c.heldBytes = slices.Grow(c.heldBytes, max(chunkBytes-from, 0))
	}
	c.heldBytes = slices.Grow(c.heldBytes, size)[:from+size]
	if _, err := job.MarshalToSizedBufferVT(c.heldBytes[from:]); err != nil {
		return err
	}
	if c.held = append(c.held, heldRecord{key, from, from + size}); len(c.held) < chunkRecords && from < chunkBytes {
		return nil
	}
	return c.release()
}

// Reject takes a record that could not be read.
func (c *Cluster) Reject(reject *schemas.Reject) error {
	if c.Rejected++; c.Rejected <= shownRejects {
		c.FirstRejects = append(c.FirstRejects, fmt.Sprintf("%s:%d: %s", reject.Source, reject.Line, reject.Reason))
	}
	reject = proto.CloneOf(reject)
	reject.NeighborId = c.lastID
	if c.heldRejects = append(c.heldRejects, reject); len(c.heldRejects) < mostWaitingRejects {
		return nil
	}
	return c.release()
}

// nearStored reports whether the ledger may have the run, in this zone or in another.
func (c *Cluster) nearStored(submit int64) bool {
	return slices.ContainsFunc(c.stored, func(s stretch) bool {
		return s.first-convert.LongestZoneShift <= submit && submit <= s.last+convert.LongestZoneShift
	})
}

// countOnce reports whether this is the first record of its run.
func (c *Cluster) countOnce(key schemas.RunKey) bool {
	if len(c.counted) == rememberedRuns && key.Submit > c.latestCounted {
		return true
	}
	hash := maphash.Comparable(keySeed, key)
	if _, seen := c.counted[hash]; seen {
		return false
	}
	if len(c.counted) < rememberedRuns {
		c.counted[hash], c.latestCounted = struct{}{}, max(c.latestCounted, key.Submit)
	}
	return true
}

var keySeed = maphash.MakeSeed()

func (c *Cluster) encoded(record heldRecord) []byte { return c.heldBytes[record.from:record.to] }

// hash is what the ledger stores for the record's report.
func (c *Cluster) hash(record heldRecord) uint32 { return uint32(xxh3.Hash(c.encoded(record))) }

// decode returns a held job, which is valid until the chunk is released.
func (c *Cluster) decode(record heldRecord) *schemas.Job {
	job := new(schemas.Job)
	_ = job.UnmarshalVTUnsafe(c.encoded(record)) // Job encoded it
	return job
}

// release compares the held records with the ledger and, unless that shows a slip, publishes them.
func (c *Cluster) release() error {
	if len(c.held) > 0 {
		if err := c.compare(); err != nil {
			return err
		}
		c.chunks++
	}
	if err := c.publishHeld(); err != nil {
		return err
	}
	c.held, c.heldBytes, c.heldRejects = c.held[:0], c.heldBytes[:0], nil
	if len(c.stored) == 0 && !c.parent.DryRun {
		c.held, c.heldBytes = nil, nil // no further record will wait
	}
	return nil
}

func (c *Cluster) publishHeld() error {
	if c.parent.DryRun || len(c.held)+len(c.heldRejects) == 0 {
		return nil
	}
	if err := c.open(); err != nil {
		return err
	}
	var job schemas.Job
	for _, record := range c.held {
		job = schemas.Job{}
		if err := job.UnmarshalVTUnsafe(c.encoded(record)); err != nil {
			return err
		}
		if err := c.publisher.Job(&job); err != nil {
			return err
		}
	}
	for _, reject := range c.heldRejects {
		if err := c.publisher.Reject(reject); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) publish(job *schemas.Job) error {
	if c.parent.DryRun {
		return nil
	}
	if err := c.open(); err != nil {
		return err
	}
	return c.publisher.Job(job)
}

func (c *Cluster) open() (err error) {
	if c.publisher == nil {
		if c.publisher, err = c.parent.change.Publisher(c.parent.ctx, c.parent.Streams, c.Name); err == nil {
			c.publisher.Replaces = c.parent.Replace
		}
	}
	return err
}

func (c *Cluster) finish() error {
	if err := c.release(); err != nil || c.publisher == nil {
		return err
	}
	return c.publisher.Flush()
}
