// Package convert turns one report of a job and the dated rates into a row of
// the ledger. It does no I/O and reads no clock, so the same events always give
// the same rows.
package convert

import (
	"encoding/binary"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// memoLimit bounds each memo. A busy cluster has a few thousand shapes of job.
const memoLimit = 1 << 15

// Converter converts by one book of rates. It remembers prices, which changes
// no result, and is not safe for concurrent use.
type Converter struct {
	Book *rates.Book

	clusters map[string]*rates.Cluster
	censuses map[censusKey]census
	prices   map[priceKey]priced
}

type censusKey struct {
	epoch *rates.Epoch
	nodes string
}

// census is a hostlist's nodes by kind, and a string that is equal for equal ones.
type census struct {
	hosts     []rates.Hosts
	signature string
}

// priceKey is everything that a price depends on.
type priceKey struct {
	epoch *rates.Epoch
	hosts string
	Claim
}

type priced struct {
	figures *schemas.Figures
	notes   schemas.Notes
}

// New returns a converter for a book.
func New(book *rates.Book) *Converter {
	return &Converter{
		Book: book, clusters: map[string]*rates.Cluster{},
		censuses: map[censusKey]census{}, prices: map[priceKey]priced{},
	}
}

// Convert returns the row for a valid job. hash is that of the job's content.
func (c *Converter) Convert(cluster string, job *schemas.Job, hash uint64) schemas.Run {
	run := schemas.Run{Job: job, Key: job.Key()}
	place(&run)
	run.Version = version(&run, hash, c.Book.Revision)
	figures, notes := c.Figures(cluster, run.Start, job.Nodes, ClaimOf(job))
	run.Figures = figures
	run.Notes |= notes
	if job.TextAmbiguous {
		run.Notes |= schemas.NoteTextAmbiguous
	}
	return run
}

// Figures prices a claim on some nodes from a start, which is 0 if it never had one.
func (c *Converter) Figures(cluster string, start int64, nodes string, claim Claim) (*schemas.Figures, schemas.Notes) {
	epoch := c.epoch(cluster, start)
	hosts := c.census(epoch, nodes)
	claim.started = start != 0
	key := priceKey{epoch, hosts.signature, claim}
	known, found := c.prices[key]
	if !found {
		key.Claim = claim.clone() // the memo must not keep a whole message alive
		price := newPrice(epoch, hosts.hosts, key.Claim)
		known = priced{price.Figures, price.Notes}
		remember(c.prices, key, known)
	}
	return known.figures, known.notes
}

// Explain returns the price that Figures gives, with all its working.
func (c *Converter) Explain(cluster string, start int64, nodes string, claim Claim) *Price {
	epoch := c.epoch(cluster, start)
	claim.started = start != 0
	return newPrice(epoch, c.census(epoch, nodes).hosts, claim)
}

func (c *Converter) epoch(cluster string, at int64) *rates.Epoch {
	timeline, found := c.clusters[cluster]
	if !found {
		timeline = c.Book.Cluster(cluster)
		c.clusters[cluster] = timeline
	}
	return timeline.At(at)
}

func (c *Converter) census(epoch *rates.Epoch, nodes string) census {
	known, found := c.censuses[censusKey{epoch, nodes}]
	if !found {
		known.hosts = epoch.Census(nodes)
		signature := make([]byte, 0, 32)
		for _, hosts := range known.hosts {
			signature = binary.AppendUvarint(binary.AppendUvarint(signature, hosts.Kind), uint64(hosts.Count))
		}
		known.signature = string(signature)
		remember(c.censuses, censusKey{epoch, strings.Clone(nodes)}, known)
	}
	return known
}

func remember[K comparable, V census | priced](memo map[K]V, key K, value V) {
	if len(memo) >= memoLimit {
		clear(memo)
	}
	memo[key] = value
}
