package scrape

import (
	"context"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Source is one cluster's scheduler. It has either Window or Follow; the rest
// may be nil. No function may take a refusal or a silence for an empty answer.
//
// Window, Follow, Recall and Scope are called one at a time. So are Rates,
// Inventory and Priorities, but beside the others, which they must not hold back.
type Source struct {
	// Window reads every run that ended in [from, to) and, if `to` is in the
	// future, every open run. Other runs may come too.
	Window func(ctx context.Context, from, to time.Time, into schemas.Receiver) error
	// Follow reads on in a log of ended runs, from a cursor of its own that is nil
	// at first, and returns the next cursor. It reads a bounded amount, and says
	// whether more is there already. If it reports open runs, it reports them all
	// in each call that has no more.
	Follow func(ctx context.Context, cursor []byte, into schemas.Receiver) (next []byte, more bool, err error)
	// Recall reads the runs of the jobs with these ids (Job.JobId), whenever they
	// ran. It is asked about open runs that have dropped out of sight; those that
	// it does not give have vanished.
	Recall func(ctx context.Context, ids []uint64, into schemas.Receiver) error
	// Scope names the accounts that the scheduler confines the scraper to, or none
	// if it sees the whole cluster.
	Scope func(ctx context.Context) []string

	// Rates reads the parts of a snapshot that price a run, at every scrape, and
	// Inventory the larger and steadier ones, at every tenth. Each may return the
	// parts that it got together with an error for the others.
	Rates, Inventory func(ctx context.Context) (*schemas.Snapshot, error)
	// Priorities reads the terms of the pending jobs' priorities.
	Priorities func(ctx context.Context) ([]*schemas.Priority, error)
}
