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

// Watermark names a number that a database keeps about itself, and that only rises.
type Watermark string

// The watermarks that are times, in Unix seconds. The latest of the three holds.
const (
	// LastVerified is when every byte of both stores was last found sound.
	LastVerified Watermark = "verified"
	// LastSuspected is when a query last failed in a way that suggests damage.
	LastSuspected Watermark = "suspected"
	// LastLost is when a loss in the streams was last found.
	LastLost Watermark = "lost"
)

// The watermarks that are sequences. The database has every message of a stream up to its
// "read" watermark. Its figures are incomplete until that has reached the "due" watermark, which
// is raised when the database is new, upgraded or found to be behind.
const (
	JobsRead  Watermark = "jobs read"
	JobsDue   Watermark = "jobs due"
	RatesRead Watermark = "rates read"
	RatesDue  Watermark = "rates due"
)

// ReadWatermarks lists the watermarks that say how far a stream has been read.
var ReadWatermarks = []Watermark{JobsRead, RatesRead}

// Watermarks are a database's watermarks. It has none until a worker has opened it.
type Watermarks struct {
	Values map[Watermark]uint64
	// Loss is the cause that was given with LastLost.
	Loss string
}

// Lost returns the loss that was found since the last verification, if any.
func (m Watermarks) Lost() error {
	if m.Values[LastLost] > m.Values[LastVerified] {
		return &LossError{Cause: m.Loss}
	}
	return nil
}

// InDoubt reports whether a loss or a suspicion awaits a verification.
func (m Watermarks) InDoubt() bool {
	return max(m.Values[LastLost], m.Values[LastSuspected]) > m.Values[LastVerified]
}

// Filling reports whether a stream has not been read as far as is due.
func (m Watermarks) Filling() bool {
	return m.Values[JobsRead] < m.Values[JobsDue] || m.Values[RatesRead] < m.Values[RatesDue]
}

// NextTime returns now as the value of a watermark, or a later time if a clock that was
// fast has set one.
func (m Watermarks) NextTime(now time.Time) uint64 {
	return max(uint64(now.Unix()), m.Values[LastVerified]+1, m.Values[LastSuspected]+1, m.Values[LastLost]+1)
}

// BatchVisitor gets part of a message of the jobs stream, as a database gives it back.
// The batch is valid only during the call.
type BatchVisitor = func(cluster string, sequence uint64, batch *Batch) error
