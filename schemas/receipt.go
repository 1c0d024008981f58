package schemas

import (
	"errors"
	"fmt"
	"time"

	"github.com/zeebo/xxh3"
)

// ErrLoss marks streams that no longer hold all that they once did. Only an
// operator can mend that, so no retry can help.
var ErrLoss = errors.New("data was lost")

// Lossf returns an ErrLoss that gives its cause and its remedy.
func Lossf(format string, args ...any) error {
	return &LossError{Cause: fmt.Sprintf(format, args...)}
}

// LossError says what the streams have lost.
type LossError struct{ Cause string }

func (e *LossError) Error() string {
	return fmt.Sprintf("%v: %s. Delete nothing, since the database may hold the last copy. "+
		"Put the right NATS data back, or run `sluice salvage FILE`, which rebuilds the streams "+
		"from what is left in both stores", ErrLoss, e.Cause)
}

func (e *LossError) Unwrap() error { return ErrLoss }

// ErrDamaged marks a database that has lost or corrupted some of its rows. Sound
// streams can fill it again.
var ErrDamaged = errors.New("the database is damaged")

// ErrIncomplete marks a database that is being filled from its streams, and whose
// totals are too low until that is done.
var ErrIncomplete = errors.New("the database is being filled from the streams, so its figures are incomplete; " +
	"`sluice work` finishes that, and `sluice status` shows how far it is")

// Record is a message as a stream stores it.
type Record struct {
	Sequence uint64              `json:"sequence"`
	Received time.Time           `json:"received"`
	Subject  string              `json:"subject"`
	Header   map[string][]string `json:"header,omitempty"`
	Data     []byte              `json:"-"`
}

// Digest tells the record from another that took its sequence.
func (r Record) Digest() uint64 { return xxh3.HashSeed(r.Data, xxh3.HashString(r.Subject)) }

// Receipt is a database's proof that it has stored a message. It keeps the Data of
// the rates stream's messages, because no other table could give those back.
type Receipt struct {
	Record
	Stream string
	Digest uint64
}

// Mark names a number that a database keeps about itself, and that only rises.
type Mark string

// The marks that are times, in Unix seconds. The latest of the three holds.
const (
	// MarkVerified is when every byte of both stores was last found sound.
	MarkVerified Mark = "verified"
	// MarkSuspected is when a query last failed in a way that suggests damage.
	MarkSuspected Mark = "suspected"
	// MarkLost is when a loss in the streams was last found.
	MarkLost Mark = "lost"
)

// The marks that are sequences. The database has every message of a stream up to its
// "read" mark. Its figures are incomplete until that has reached the "due" mark, which
// is raised when the database is new, upgraded or found to be behind.
const (
	MarkJobsRead  Mark = "jobs read"
	MarkJobsDue   Mark = "jobs due"
	MarkRatesRead Mark = "rates read"
	MarkRatesDue  Mark = "rates due"
)

// ReadMarks lists the marks that say how far a stream has been read.
var ReadMarks = []Mark{MarkJobsRead, MarkRatesRead}

// Marks are a database's marks. It has none until a worker has opened it.
type Marks struct {
	Values map[Mark]uint64
	// Loss is the cause that was given with MarkLost.
	Loss string
}

// Lost returns the loss that was found since the last verification, if any.
func (m Marks) Lost() error {
	if m.Values[MarkLost] > m.Values[MarkVerified] {
		return &LossError{Cause: m.Loss}
	}
	return nil
}

// InDoubt reports whether a loss or a suspicion awaits a verification.
func (m Marks) InDoubt() bool {
	return max(m.Values[MarkLost], m.Values[MarkSuspected]) > m.Values[MarkVerified]
}

// Filling reports whether a stream has not been read as far as is due.
func (m Marks) Filling() bool {
	return m.Values[MarkJobsRead] < m.Values[MarkJobsDue] || m.Values[MarkRatesRead] < m.Values[MarkRatesDue]
}

// NextTime returns now as the value of a mark, or a later time if a clock that was
// fast has set one.
func (m Marks) NextTime(now time.Time) uint64 {
	return max(uint64(now.Unix()), m.Values[MarkVerified]+1, m.Values[MarkSuspected]+1, m.Values[MarkLost]+1)
}

// BatchVisitor gets part of a message of the jobs stream, as a database gives it back.
// The batch is valid only during the call.
type BatchVisitor = func(cluster string, sequence uint64, batch *Batch) error
