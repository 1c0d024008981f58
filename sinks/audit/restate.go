package audit

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/convert"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// restated sums one account's runs whose figures would change.
type restated struct {
	runs          uint64
	before, after hours
}

type hours struct{ held, billed, unknown float64 }

func (h *hours) add(gpus *uint32, rgu, billedRGU *float64, seconds uint64) {
	elapsed := float64(seconds) / 3600
	if rgu != nil {
		h.held += *rgu * elapsed
	} else if gpus != nil {
		h.unknown += float64(*gpus) * elapsed
	}
	if billedRGU != nil {
		h.billed += *billedRGU * elapsed
	}
}

// Restatement prices the stored runs within a reach by a book that is not yet
// published, and lists by account those whose figures would change.
func Restatement(ctx context.Context, reader *report.Reader, book *rates.Book, reach rates.Reach) (*table.Table, error) {
	clusters, err := ReadClusters(ctx, reader)
	if err != nil {
		return nil, err
	}
	var rows [][]table.Cell
	for _, cluster := range clusters {
		accounts, err := restateCluster(ctx, reader, book, cluster, reach.From(cluster))
		if err != nil {
			return nil, err
		}
		for _, account := range slices.Sorted(maps.Keys(accounts)) {
			r := accounts[account]
			rows = append(rows, []table.Cell{
				table.Text(cluster), table.Text(account), table.Count(r.runs),
				table.Number(r.before.held), table.Number(r.after.held),
				table.Number(r.before.billed), table.Number(r.after.billed),
				table.Number(r.before.unknown), table.Number(r.after.unknown),
			})
		}
	}
	return table.Of([]string{
		"cluster", "account", "runs", "rgu_hours_before", "rgu_hours_after", "billed_rgu_hours_before", "billed_rgu_hours_after",
		"unknown_gpu_hours_before", "unknown_gpu_hours_after",
	}, rows), nil
}

func restateCluster(ctx context.Context, reader *report.Reader, book *rates.Book, cluster string, from int64) (map[string]*restated, error) {
	if from >= schemas.LatestTime {
		return nil, nil
	}
	steps := []uint32{uint32(max(from, 1))} // a start of 0 means that the run never started
	for _, epoch := range book.Cluster(cluster).Epochs() {
		if epoch.Since > int64(steps[0]) {
			steps = append(steps, uint32(epoch.Since))
		}
	}
	accounts, converter := map[string]*restated{}, convert.New(book)
	err := EachPriced(ctx, reader, cluster, steps, func(old *Priced) {
		figures, _ := converter.Figures(cluster, int64(old.Start), old.Nodes, convert.Claim{
			Traits: (&schemas.Job{Format: schemas.Format(old.Format)}).Traits(), Partition: old.Partition, Allocated: old.Allocated,
			ResourceIDs: old.ResourceIDs, GPUModel: old.StatedModel, GPUsUnlisted: old.GPUsUnlisted,
		})
		if same(old.GPUs, figures.GPUs) && same(old.RGU, figures.RGU) && same(old.BilledGPUs, figures.BilledGPUs) {
			return
		}
		if accounts[old.Account] == nil {
			accounts[old.Account] = new(restated)
		}
		account := accounts[old.Account]
		account.runs += old.Runs
		account.before.add(old.GPUs, old.RGU, old.BilledRGU, old.Seconds)
		account.after.add(figures.GPUs, figures.RGU, figures.BilledRGU, old.Seconds)
	})
	return accounts, err
}

func same[T uint32 | uint64 | float64](a, b *T) bool {
	return a == b || a != nil && b != nil && *a == *b
}
