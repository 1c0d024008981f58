package input

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/sluice-hpc/sluice/schemas"
)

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
