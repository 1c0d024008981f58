package closing

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/query"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// ledger reads runs from the database, and prices them in decimals by one book.
type ledger struct {
	reader    *report.Reader
	facts     query.Facts
	book      *rates.Book
	converter *convert.Converter
}

func (b Books) openLedger(ctx context.Context, book *rates.Book) (*ledger, error) {
	facts, err := query.ReadFacts(ctx, b.Reader.Conn())
	return &ledger{b.Reader, facts, book, convert.New(book)}, err
}

// selection is the runs that ran in [since, until), with their payers of one kind.
type selection struct {
	since, until int64
	by           string
	// where, if set, returns a further condition.
	where func(*query.Frame) string
}

func runsOf(month *schemas.Closing) selection {
	return selection{since: month.Since, until: month.Until, by: month.By}
}

// run is a run of the ledger, as it would be charged now.
type run struct {
	cluster string
	*schemas.Charge
	cost *convert.Cost
}

// noCost stands for NULL in the hourly cost, since a NULL would make the digest NULL.
const noCost = -1

// chargedColumns returns all that a charge is made from, in the order in which each reads it.
func chargedColumns(by string) []string {
	payers, splits := "[CAST(r.account AS String)]", "[1.]"
	if by == schemas.BySupervisor {
		payers, splits = query.SupervisorsAndSplits()
	}
	return []string{
		"r.cluster", "toInt64(r.submit_time)", "r.key_id", "r.key_task", "r.attempt", "@job_id",
		"r.user", "r.account", "r.partition", "r.qos", "r.state", "toInt64(r.start_time)", "r.ended", "r.traits",
		"r.nodes", "r.allocated", "r.resource_ids", "r.stated_model", "r.gpus_unlisted",
		"toFloat64(@clipped_elapsed)", payers, splits,
		fmt.Sprintf("ifNull(r.hourly_cost, %d)", noCost), "ifNull(r.rgu, 0)",
	}
}

func hashOf(columns []string) string { return "cityHash64(" + strings.Join(columns, ", ") + ")" }

func (l *ledger) query(s selection, columns ...string) query.Query {
	frame := query.NewFrame(time.UTC)
	frame.SetFacts(l.facts)
	frame.SetPeriod(query.Period{From: time.Unix(s.since, 0).UTC(), To: time.Unix(s.until, 0).UTC()})
	runs := frame.Runs(administrator, query.Filters{})
	if s.where != nil {
		runs = runs.Where(s.where(frame))
	}
	return frame.Query(runs.Select(query.Selection{During: query.Running, Columns: columns}))
}

// noDigest stands for a digest that cannot be trusted, so the month is compared run by run.
const noDigest = 0

// digest returns a number that changes whenever a charge of the selection does. It costs far less than each.
func (l *ledger) digest(ctx context.Context, s selection) (digest uint64, err error) {
	q := l.query(s, "sum("+hashOf(chargedColumns(s.by))+")")
	err = l.reader.Conn().QueryRow(ctx, q.SQL, q.Values()...).Scan(&digest)
	return digest, err
}

// each visits the selection's runs, and returns their digest. That is noDigest if the database has priced some run
// differently from the book, as it has while a change of rates is being applied.
func (l *ledger) each(ctx context.Context, s selection, visit func(run)) (digest uint64, err error) {
	columns := chargedColumns(s.by)
	rows, err := query.Rows(ctx, l.reader.Conn(), l.query(s, append(columns, hashOf(columns))...))
	if err != nil {
		return 0, err
	}
	defer rows.Close()
	agrees := true
	for rows.Next() {
		record := new(schemas.ChargedRecord)
		r := run{Charge: &schemas.Charge{Record: record}}
		var storedCost, storedRGU float64
		var hash uint64
		if err := rows.Scan(&r.cluster, &r.Submit, &r.KeyId, &r.KeyTask, &r.Attempt, &r.JobId,
			&record.User, &record.Account, &record.Partition, &record.Qos, &record.State, &record.Start, &record.Ended,
			&record.Traits, &record.Nodes, &record.Allocated, &record.ResourceIds, &record.GpuModel,
			&record.GpusUnlisted, &r.Seconds, &r.Payers, &r.Splits, &storedCost, &storedRGU, &hash,
		); err != nil {
			return 0, err
		}
		hourly := float64(noCost)
		if r.cost, r.Rgu = l.price(l.converter.Costs, r.cluster, record); r.cost.Stored != nil {
			r.HourlyCost, hourly = r.cost.Hourly.String(), *r.cost.Stored
		}
		digest, agrees = digest+hash, agrees && storedCost == hourly && storedRGU == r.Rgu
		visit(r)
	}
	if !agrees {
		digest = noDigest
	}
	return digest, rows.Err()
}

// price returns a record's cost, by the book's rates and some prices, and its RGUs; 0 if those are unknown.
func (l *ledger) price(costs *convert.Costs, cluster string, r *schemas.ChargedRecord) (*convert.Cost, float64) {
	figures, _ := l.converter.Figures(cluster, r.Start, r.Nodes, convert.Resources{
		Traits: schemas.Traits(r.Traits), Partition: r.Partition, Allocated: r.Allocated, ResourceIDs: r.ResourceIds,
		GPUModel: r.GpuModel, GPUsUnlisted: r.GpusUnlisted,
	})
	cost := costs.Of(site.Conditions{
		Cluster: cluster, Partition: r.Partition, QOS: r.Qos, Account: r.Account, State: r.State,
	}, r.Start, figures)
	if figures.RGU == nil {
		return cost, 0
	}
	return cost, *figures.RGU
}
