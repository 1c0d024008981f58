// Package convert turns one report of a job and the dated rates into a row of
// the ledger. It does no I/O and reads no clock, so the same events always give
// the same rows.
package convert

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// memoLimit bounds each memo. A busy cluster has a few thousand shapes of job.
const memoLimit = 1 << 15

// Converter converts by one book of rates. It remembers prices, which changes
// no result, and is not safe for concurrent use.
type Converter struct {
	Book  *rates.Book
	Costs *Costs

	clusters map[string]*rates.Cluster
	censuses map[censusKey]census
	prices   map[priceKey]priced
	oarGPUs  oarGPUSizes
}

type censusKey struct {
	epoch *rates.Epoch
	nodes string
}

// census is a hostlist's nodes by kind. Two censuses of one epoch are equal if their signatures are.
type census struct {
	hosts     []rates.Hosts
	signature string
}

// priceKey is everything that a price depends on.
type priceKey struct {
	epoch *rates.Epoch
	hosts string
	Resources
}

type priced struct {
	figures *schemas.Figures
	notes   schemas.Notes
}

// New returns a converter for a book.
func New(book *rates.Book) *Converter {
	return &Converter{
		Book: book, Costs: NewCosts(book.Prices, book.RGU), clusters: map[string]*rates.Cluster{},
		censuses: map[censusKey]census{}, prices: map[priceKey]priced{}, oarGPUs: oarGPUSizes{},
	}
}

// Row returns the row for one valid report, with the version that ranks it among the others of its run.
func (c *Converter) Row(report *schemas.Report) schemas.Run {
	run := c.Run(report.Cluster, report.Job)
	run.Hash, run.Version = report.Hash, version(report, c.Book.Revision)
	return run
}

// ReconciledRow returns the row for all the reports of a run, which are in the order of the stream. It outranks the
// row of each, and any that was put together from fewer. The report that stands comes with it.
func (c *Converter) ReconciledRow(key schemas.RunKey, reports []schemas.Report) (schemas.Report, schemas.Run) {
	standing, _ := Reconcile(key, reports)
	return standing, c.mergedRow(standing, reports, reports)
}

// mergedRow returns the row for a report that was put together from others, of which own have its key.
func (c *Converter) mergedRow(standing schemas.Report, own, reports []schemas.Report) schemas.Run {
	run := c.Run(standing.Cluster, standing.Job)
	for i := range own {
		if v := version(&own[i], c.Book.Revision); v.Compare(run.Version) > 0 {
			run.Version = v
		}
	}
	for i := range reports {
		if change := reports[i].Change; change != 0 && !slices.Contains(run.MergedChanges, change) {
			run.MergedChanges = append(run.MergedChanges, change)
		}
	}
	run.Version.Low += min(uint64(len(reports)), 1<<reportCountBits-1)
	return run
}

// Run places a valid job in time and prices it. The row has no version.
func (c *Converter) Run(cluster string, job *schemas.Job) schemas.Run {
	run := schemas.Run{Job: job, Key: job.Key()}
	place(&run)
	epoch := c.epoch(cluster, run.PricedAt())
	if job.End == 0 && run.Start != 0 && job.TimeLimit == 0 {
		limitByPartition(&run, epoch)
	}
	_, figures, notes := c.figuresOfRun(epoch, &run)
	run.Figures, run.HourlyCost = figures, c.Costs.Of(ConditionsOf(cluster, job), run.Start, figures).Stored
	run.Notes |= notes | recordNotes(job) | c.peaksNotes(epoch, &run)
	return run
}

// figuresOfRun prices a run by the epoch of its start. If that does not give its billing, and weights that a scraper
// was yet to see do, the change had already been made: their epoch is then the one used.
func (c *Converter) figuresOfRun(epoch *rates.Epoch, run *schemas.Run) (*rates.Epoch, *schemas.Figures, schemas.Notes) {
	held := ResourcesOf(run.Job)
	figures, notes := c.figures(epoch, run.Start != 0, run.Job.Nodes, held)
	if notes&schemas.NoteBillingMismatch == 0 {
		return epoch, figures, notes
	}
	if next := epoch.MayHaveFollowed(run.Start); next != nil {
		newer, newerNotes := c.figures(next, true, run.Job.Nodes, held)
		if newer.ExpectedBilling != nil && newerNotes&schemas.NoteBillingMismatch == 0 {
			return next, newer, newerNotes | schemas.NoteInferredRates
		}
	}
	return epoch, figures, notes
}

// Figures prices a run that held resources on some nodes from a start.
func (c *Converter) Figures(
	cluster string, start int64, nodes string, held Resources,
) (*schemas.Figures, schemas.Notes) {
	return c.figures(c.epoch(cluster, start), true, nodes, held)
}

func (c *Converter) figures(
	epoch *rates.Epoch, started bool, nodes string, resources Resources,
) (*schemas.Figures, schemas.Notes) {
	hosts := c.census(epoch, nodes)
	resources.started = started
	key := priceKey{epoch, hosts.signature, resources}
	known, found := c.prices[key]
	if !found {
		key.Resources = resources.clone() // the memo must not keep a whole message alive
		price := c.newPrice(epoch, hosts.hosts, key.Resources)
		known = priced{price.Figures, price.Notes}
		remember(c.prices, key, known)
	}
	return known.figures, known.notes
}

// Explain returns the price that Run gives a job, with all its working.
func (c *Converter) Explain(cluster string, job *schemas.Job) *Price {
	run, resources := c.Run(cluster, job), ResourcesOf(job)
	epoch, _, _ := c.figuresOfRun(c.epoch(cluster, run.PricedAt()), &run)
	resources.started = run.Start != 0
	return c.newPrice(epoch, c.census(epoch, job.Nodes).hosts, resources)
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

func remember[K comparable, V census | priced | *Cost](memo map[K]V, key K, value V) {
	if len(memo) >= memoLimit {
		clear(memo)
	}
	memo[key] = value
}
