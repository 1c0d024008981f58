package scrape

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// ownNameCheckpoint holds what the scheduler called the cluster when it was last scraped.
const ownNameCheckpoint = "name"

// NameCheck tells a cluster that the site file gives a name of its own choosing, an alias, from one that it books
// under the name of another. It is safe for concurrent use.
type NameCheck struct {
	Streams *stream.Streams
	Cluster string
	// Site is the whole site file.
	Site *site.Site
	Log  *slog.Logger

	mutex    sync.Mutex
	accepted string
}

// Check returns schemas.ErrWrongCluster unless the cluster whose scheduler calls it ownName may be booked as Cluster.
func (n *NameCheck) Check(ctx context.Context, ownName string) error {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if ownName == n.accepted {
		return nil
	}
	saved := newCheckpoint[string](n.Streams, n.Cluster, ownNameCheckpoint)
	before, err := saved.load(ctx)
	if err != nil {
		return err
	}
	conflict, err := n.conflict(ctx, ownName, before)
	if err != nil {
		return err
	}
	if conflict != "" {
		return fmt.Errorf("%w: the cluster reached as %s calls itself %.64q, %s. Correct the site file or, if this "+
			"is meant, give %[2]s `known_as: %.64[3]s` there", schemas.ErrWrongCluster, n.Cluster, ownName, conflict)
	}
	if before != ownName {
		if err := saved.save(ctx, ownName); err != nil && !errors.Is(err, stream.ErrCheckpointMoved) {
			return err
		}
	}
	if n.accepted = ownName; site.NameFor(ownName) != n.Cluster {
		n.Log.Info("the scheduler has another name for this cluster, which is taken as an alias",
			"cluster", n.Cluster, "known_as", ownName)
	}
	return nil
}

// conflict returns why the name cannot be this cluster's, as a clause, or "". before is its name until now, if any.
func (n *NameCheck) conflict(ctx context.Context, ownName, before string) (string, error) {
	name := site.NameFor(ownName)
	isName := func(other string) bool { return strings.EqualFold(site.NameFor(other), name) }
	isAlias := !isName(n.Cluster) // the same name in another letter case can be no other cluster's
	switch stated := n.Site.Clusters[n.Cluster].KnownAs; {
	case isName(stated):
		return "", nil
	case stated != "":
		return fmt.Sprintf("and not %q as its known_as says", stated), nil
	case isAlias && before != "" && !isName(before):
		return fmt.Sprintf("but called itself %q until now", before), nil
	}
	for other, entry := range n.Site.Clusters {
		// An entry that is stated to be known by another name does not stand for this one.
		if isAlias && isName(other) && (entry.KnownAs == "" || isName(entry.KnownAs)) {
			return "which is another cluster of the site file", nil
		}
	}
	inLedger, err := n.Streams.Clusters(ctx)
	if err != nil {
		return "", err
	}
	if isAlias && before == "" && slices.ContainsFunc(inLedger, isName) {
		return "which is another cluster of the ledger", nil
	}
	if before != "" || slices.Contains(inLedger, n.Cluster) {
		return "", nil
	}
	if i := slices.IndexFunc(inLedger, isName); i >= 0 {
		return "and the ledger has it as " + inLedger[i], nil
	}
	if n.Streams.Confined() {
		return "", nil // This login may not read other clusters' checkpoints.
	}
	// Entries of one site file may well share a default name. A new name for a cluster that was scraped under one
	// that the site file no longer has would double its runs.
	for _, other := range inLedger {
		if _, listed := n.Site.Clusters[other]; listed {
			continue
		}
		theirs, err := newCheckpoint[string](n.Streams, other, ownNameCheckpoint).load(ctx)
		if err != nil || isName(theirs) {
			return "and the ledger already has its jobs under the name " + other, err
		}
	}
	return "", nil
}
