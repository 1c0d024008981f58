package schemas

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Source is what a scraper can ask of one cluster's scheduler. It has either Window or Follow; the rest may be nil.
// No function may take a refusal or a silence for an empty answer.
//
// Verify, Window, Follow, Recall, Steps and Scope are called one at a time. So are Rates, Inventory, Outages and
// Priorities, but beside the others, which they must not hold back.
type Source struct {
	// Verify returns ErrWrongCluster if another cluster answers in place of the one that is meant. A cluster that
	// does not tell its name passes. The other functions return that error too, whenever they find out.
	Verify func(ctx context.Context) error
	// Window reads every run that ended in [from, to) and, if `to` is in the future, every open run. Other runs may
	// come too.
	Window func(ctx context.Context, from, to time.Time, into Receiver) error
	// Follow reads a bounded amount of a log of ended runs, from a cursor that is nil at first. If it reports open
	// runs, it reports them all in each call that reaches the end of the log.
	Follow func(ctx context.Context, cursor []byte, into Receiver) (LogPosition, error)
	// Recall reads the runs of the jobs with these ids (Job.JobId), whenever they ran. It is asked about open runs
	// that a window no longer lists; those that it does not give have vanished.
	Recall func(ctx context.Context, ids []uint64, into Receiver) error
	// Steps is Recall for ended runs, with what their steps used, which costs the scheduler more. It leaves out a run
	// of which a step has yet to end.
	Steps func(ctx context.Context, ids []uint64, into Receiver) error
	// Scope names the accounts that the scheduler confines the scraper to, or none if it shows the whole cluster.
	Scope func(ctx context.Context) []string

	// Rates reads the parts of a snapshot that price a run, at every scrape, and Inventory the larger and steadier
	// ones, at every tenth. Each may return the parts that it got together with an error for the others.
	Rates, Inventory func(ctx context.Context) (*Snapshot, error)
	// Outages reads those that overlap [from, to), at every tenth scrape. It has all of them from `since` on, which is
	// later than `from` where the scheduler purges old ones.
	Outages func(ctx context.Context, from, to time.Time) (outages []*Outage, since time.Time, err error)
	// Priorities reads the terms of the pending jobs' priorities.
	Priorities func(ctx context.Context) ([]*Priority, error)
}

// LogPosition is how far a log has been read.
type LogPosition struct {
	// Cursor is where the next call goes on. Only the source can read it.
	Cursor []byte
	// More means that the log already goes on beyond the cursor.
	More bool
	// CoveredFrom is the Unix time from which the log, up to the cursor, has every run that ended; 0 if not known.
	CoveredFrom int64
	// UncoveredSeconds is how long ago the runs that are still open may have started. It is 0 if they are reported.
	UncoveredSeconds uint32
}

// ErrWrongCluster means that a scheduler's answers would be booked to a cluster that they are not from.
var ErrWrongCluster = errors.New("refusing to book one cluster as another")

// MaxClockSkew is how far a scraper's clock may be from another. Its windows overlap by more.
const MaxClockSkew = 10 * time.Minute

// ClockError means that this machine's clock is further than MaxClockSkew from that of NATS or of the scheduler.
type ClockError struct {
	Ours, Theirs time.Time
	Other        string
}

func (e *ClockError) Error() string {
	return fmt.Sprintf("this machine's clock says %s, and that of %s %s; scraping waits until they agree",
		e.Ours.UTC().Format(time.RFC3339), e.Other, e.Theirs.UTC().Format(time.RFC3339))
}
