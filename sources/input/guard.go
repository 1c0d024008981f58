package input

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/klauspost/compress/s2"

	"github.com/sluice-hpc/sluice/schemas"
)

// Guard keeps the records of other clusters out of the one being imported. A
// name other than the cluster's is taken as its alias, unless the same input
// has several or any input has the cluster's own. That is known only at the
// end, so the records of such a name wait in a spool until Close.
//
// Readers that are given a Guard as their receiver share it.
type Guard struct {
	cluster string
	out     schemas.Receiver
	failed  bool

	ownSeen bool
	inputs  []string
	alias   string // of the current input
	mixed   error  // some input has several names
	spool   spool
}

// NewGuard returns a guard in front of out. Close must end it.
func NewGuard(cluster string, out schemas.Receiver) *Guard {
	return &Guard{cluster: cluster, out: out}
}

// Job passes on a job that names no cluster.
func (g *Guard) Job(job *schemas.Job) error { return g.note(g.out.Job(job)) }

// Reject passes on a reject.
func (g *Guard) Reject(reject *schemas.Reject) error { return g.note(g.out.Reject(reject)) }

// Failed reports whether the receiver or the spool has returned an error.
func (g *Guard) Failed() bool { return g.failed }

func (g *Guard) note(err error) error {
	g.failed = g.failed || err != nil
	return err
}

func (g *Guard) startInput(name string) { g.inputs, g.alias = append(g.inputs, name), "" }

func (g *Guard) admit(job *schemas.Job, record Record) error {
	switch name := record.Cluster; {
	case name == "":
		return g.Job(job)
	case name == g.cluster || strings.EqualFold(name, g.cluster):
		g.ownSeen = true
		return g.Job(job)
	case g.ownSeen:
		return g.rejectForeign(len(g.inputs)-1, record)
	case g.alias == "":
		g.alias = strings.Clone(name)
	case g.mixed == nil && !strings.EqualFold(name, g.alias):
		g.mixed = Options{Name: g.inputs[len(g.inputs)-1]}.Wrap(fmt.Errorf(
			"holds records of several clusters (%.64q, %.64q) and none of %q: import each under its own name", g.alias, name, g.cluster))
	}
	return g.note(g.spool.add(len(g.inputs)-1, record, job))
}

func (g *Guard) rejectForeign(input int, record Record) error {
	reason := fmt.Sprintf("a record of cluster %.64q among those of %q: import it under its own cluster", record.Cluster, g.cluster)
	return g.Reject(NewReject(g.inputs[input], record, reason))
}

// Close settles the records that wait, unless err says that the import failed.
// It returns the import's result.
func (g *Guard) Close(err error) error {
	defer g.spool.discard()
	if err != nil {
		return err
	}
	if g.mixed != nil && !g.ownSeen {
		return g.mixed
	}
	return g.spool.each(func(input int, record Record, job *schemas.Job) error {
		if !g.ownSeen {
			return g.Job(job)
		}
		record.Text = fmt.Sprintf("job %d of %s", job.Key().ID, job.User)
		return g.rejectForeign(input, record)
	})
}

// spoolMemory is how much a spool holds before it moves to a temporary file.
const spoolMemory = 8 << 20

// spool holds jobs, each behind four numbers: its input, its line, and the
// lengths of its cluster's name and of itself.
type spool struct {
	memory []byte
	file   *os.File
	packer *s2.Writer
}

const spoolHeader = 4 * 8

func (s *spool) add(input int, record Record, job *schemas.Job) error {
	size := job.SizeVT()
	for _, n := range [...]int{input, record.Line, len(record.Cluster), size} {
		s.memory = binary.LittleEndian.AppendUint64(s.memory, uint64(n))
	}
	s.memory = slices.Grow(append(s.memory, record.Cluster...), size)
	s.memory = s.memory[:len(s.memory)+size]
	if _, err := job.MarshalToSizedBufferVT(s.memory); err != nil || len(s.memory) < spoolMemory {
		return err
	}
	if s.file == nil {
		file, err := os.CreateTemp("", "sluice-spool-")
		if err != nil {
			return err
		}
		s.file, s.packer = file, s2.NewWriter(file, s2.WriterConcurrency(1))
		// Nameless, the file cannot outlive the process.
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	_, err := s.packer.Write(s.memory)
	s.memory = s.memory[:0]
	return err
}

func (s *spool) each(visit func(input int, record Record, job *schemas.Job) error) error {
	var held io.Reader = bytes.NewReader(s.memory)
	if s.file != nil {
		closeErr := s.packer.Close()
		if _, err := s.file.Seek(0, io.SeekStart); err != nil || closeErr != nil {
			return errors.Join(closeErr, err)
		}
		held = io.MultiReader(bufio.NewReader(s2.NewReader(s.file)), held)
	}
	var (
		header [spoolHeader]byte
		body   []byte
		job    schemas.Job
	)
	number := func(i int) int { return int(binary.LittleEndian.Uint64(header[8*i:])) }
	for {
		if _, err := io.ReadFull(held, header[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name, size := number(2), number(2)+number(3)
		body = slices.Grow(body[:0], size)[:size]
		if _, err := io.ReadFull(held, body); err != nil {
			return err
		}
		job = schemas.Job{}
		if err := job.UnmarshalVTUnsafe(body[name:]); err != nil {
			return err
		}
		if err := visit(number(0), Record{Line: number(1), Cluster: Alias(body[:name])}, &job); err != nil {
			return err
		}
	}
}

func (s *spool) discard() {
	if s.file != nil {
		s.file.Close()
	}
}
