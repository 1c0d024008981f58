package input

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// Router is a receiver that serves a whole ledger, and so can say where records that name a cluster belong.
type Router interface {
	schemas.Receiver
	// Into returns the receiver for a cluster's records. It is asked only if the import names no cluster.
	Into(name string) (schemas.Receiver, error)
	// Zone returns the zone of a cluster's local times; nil if it has none.
	Zone(name string) (*time.Location, error)
	// Named is told what the records that are booked to the import's cluster call it, and may refuse them.
	Named(name string) error
}

// Guard keeps the records of other clusters out of the one being imported. A name other than the cluster's is taken as
// its alias, unless the same input has several or any input has the cluster's own. That is known only at the end, so
// the records of such a name wait in a spool until Close. With a Router and no cluster, each record goes to its own.
//
// Readers that are given a Guard as their receiver share it.
type Guard struct {
	cluster string
	out     schemas.Receiver
	// router is out, if that is a Router.
	router Router
	failed bool

	ownSeen bool
	inputs  []string
	// alias is that of the current input, and aliases those of all.
	alias   string
	aliases []string
	// mixed is set if some input has several names.
	mixed error
	spool spool

	// zone is the one that the current input is read in because its first record's cluster has it.
	zone *time.Location
	// routed is the receiver for the cluster that alias names.
	routed schemas.Receiver
}

// NewGuard returns a guard in front of out. Close must end it.
func NewGuard(cluster string, out schemas.Receiver) *Guard {
	router, _ := out.(Router)
	return &Guard{cluster: cluster, out: out, router: router}
}

// Job passes on a job that names no cluster.
func (g *Guard) Job(job *schemas.Job) error { return g.track(g.out.Job(job)) }

// Reject passes on a reject.
func (g *Guard) Reject(reject *schemas.Reject) error { return g.track(g.out.Reject(reject)) }

// Failed reports whether the receiver or the spool has returned an error.
func (g *Guard) Failed() bool { return g.failed }

// track remembers that an error came from the receiver or the spool, and returns it.
func (g *Guard) track(err error) error {
	g.failed = g.failed || err != nil
	return err
}

func (g *Guard) startInput(name string) { g.inputs, g.alias = append(g.inputs, name), "" }

func (g *Guard) admit(job *schemas.Job, record Record) error {
	switch name := record.Cluster; {
	case name == "":
		return g.Job(job)
	case g.cluster == "" && g.router != nil:
		return g.track(g.route(name, job))
	case name == g.cluster || strings.EqualFold(name, g.cluster):
		if err := g.noteOwnName(name); err != nil {
			return err
		}
		return g.Job(job)
	case g.ownSeen:
		return g.rejectForeign(len(g.inputs)-1, record)
	case g.alias == "":
		g.alias = strings.Clone(name)
		g.aliases = append(g.aliases, g.alias)
	case g.mixed == nil && !strings.EqualFold(name, g.alias):
		g.mixed = Options{Name: g.inputs[len(g.inputs)-1]}.Wrap(fmt.Errorf(
			"holds records of several clusters (%.64q, %.64q) and none of %q: leave out --cluster",
			g.alias, name, g.cluster))
	}
	return g.track(g.spool.add(len(g.inputs)-1, record, job))
}

func (g *Guard) noteOwnName(name string) error {
	first := !g.ownSeen
	if g.ownSeen = true; first && g.router != nil {
		return g.track(g.router.Named(name))
	}
	return nil
}

// route passes a job to the cluster that its record names.
func (g *Guard) route(name string, job *schemas.Job) (err error) {
	if name != g.alias {
		if g.routed, err = g.router.Into(name); err != nil {
			return err
		}
		// One sacct prints every cluster's times in one zone, and nothing tells whose that was.
		zone, err := g.router.Zone(name)
		if err != nil || g.zone != nil && (zone == nil || zone.String() != g.zone.String()) {
			return cmp.Or(err, fmt.Errorf("its clusters differ in their time zones, so %w", ErrNoZone))
		}
		g.alias = strings.Clone(name)
	}
	return g.routed.Job(job)
}

// ZoneFor returns the zone to read an input in again, if it failed for want of one and its records name a cluster that
// has one. It is nil otherwise. Call it with each input's result.
func (g *Guard) ZoneFor(err error) *time.Location {
	g.zone = nil
	if zoneless, ok := errors.AsType[noZoneError](err); ok && g.cluster == "" && g.router != nil {
		g.zone, _ = g.router.Zone(zoneless.cluster) // without one, the input's own error stands
	}
	return g.zone
}

func (g *Guard) rejectForeign(input int, record Record) error {
	reason := fmt.Sprintf("a record of cluster %.64q among those of %q: import it under its own cluster",
		record.Cluster, g.cluster)
	return g.Reject(NewReject(g.inputs[input], record, reason))
}

// Close passes on or rejects the records that wait, unless err says that the import failed.
// It returns the import's result.
func (g *Guard) Close(err error) error {
	defer g.spool.discard()
	if err != nil {
		return err
	}
	if g.mixed != nil && !g.ownSeen {
		return g.mixed
	}
	for _, alias := range g.aliases {
		if g.router != nil && !g.ownSeen {
			if err := g.router.Named(alias); err != nil {
				return err
			}
		}
	}
	return g.spool.each(func(input int, record Record, job *schemas.Job) error {
		if !g.ownSeen {
			return g.Job(job)
		}
		record.Text = fmt.Sprintf("job %d of %s", job.Key().ID, job.User)
		return g.rejectForeign(input, record)
	})
}
