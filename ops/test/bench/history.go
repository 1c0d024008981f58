package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// shape is a kind of history.
type shape struct {
	clusters, years int
	config          simulate.Config
}

var shapes = map[string]shape{
	"usual":     {4, 3, simulate.Config{WeightChanges: 2}},
	"decade":    {1, 10, simulate.Config{WeightChanges: 2}},
	"shuffled":  {1, 10, simulate.Config{WeightChanges: 2, Shuffle: true}},
	"wide":      {1, 3, simulate.Config{WeightChanges: 2, WideNodes: 2000}},
	"arrays":    {1, 3, simulate.Config{WeightChanges: 2, ArrayTasks: 1_000_000}},
	"clusters":  {100, 3, simulate.Config{}},
	"snapshots": {1, 10, simulate.Config{WeightChanges: 999}},
}

func shapeNames() string { return strings.Join(slices.Sorted(maps.Keys(shapes)), ", ") }

// Every history ends here, and reports cover the seven months before.
var (
	historyEnd  = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
	periodStart = historyEnd.AddDate(0, -7, 0)
)

func (b *bench) simulate() error {
	for i := range b.shape.clusters {
		config := b.shape.config
		config.Seed, config.Name = b.seed, fmt.Sprintf("c%d", i+1)
		config.From, config.To = historyEnd.AddDate(-b.shape.years, 0, 0), historyEnd
		config.Jobs = b.jobs / b.shape.clusters
		cluster, err := simulate.New(config)
		if err != nil {
			return err
		}
		b.clusters = append(b.clusters, cluster)
	}
	return nil
}

// write makes a file in the working folder, and syncs it so that writing it back
// does not slow what is timed next.
func (b *bench) write(name string, fill func(io.Writer) error) (string, error) {
	path := filepath.Join(b.dir, name)
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	buffered := bufio.NewWriterSize(file, 1<<20)
	return path, errors.Join(fill(buffered), buffered.Flush(), file.Sync(), file.Close())
}

// load writes text to a file and runs a command on it.
func (b *bench) load(dataDir, text string, args ...string) (cost, error) {
	path, err := b.write("input", func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	})
	if err != nil {
		return cost{}, err
	}
	return measure(b.command(dataDir, append(args, path)...))
}

// configure loads the site file and every snapshot, and returns the slowest load.
func (b *bench) configure(dataDir string, clusters ...*simulate.Cluster) (slowest time.Duration, err error) {
	site, err := simulate.SiteFile(clusters...)
	if err != nil {
		return 0, err
	}
	if _, err := b.load(dataDir, site, "apply"); err != nil {
		return 0, err
	}
	for _, c := range clusters {
		add := func(since time.Time, text string) {
			var spent cost
			if err == nil {
				spent, err = b.load(dataDir, text, "rates", "add", "--cluster", c.Name, "--since", table.Instant(since))
			}
			slowest = max(slowest, spent.took)
		}
		add(c.From, c.Associations())
		add(c.From, c.QOS())
		for _, era := range c.Eras {
			add(era.Since, c.SlurmConf(era))
		}
	}
	return slowest, err
}

// checkTotals compares a cluster's ledger with the simulator's truth.
func (b *bench) checkTotals(cluster string, want simulate.Totals) error {
	var runs uint64
	var gpus, rgus, billed float64
	err := b.sql().QueryRow(b.ctx, `
		SELECT count(), ifNull(sum(gpu_hours), 0) * 3600, ifNull(sum(rgu_hours), 0) * 3600,
			ifNull(sum(billed_rgu_hours), 0) * 3600
		FROM jobs WHERE cluster = ?`, cluster).Scan(&runs, &gpus, &rgus, &billed)
	if err != nil {
		return err
	}
	near := func(got, want float64) bool { return math.Abs(got-want) <= want*1e-9 }
	if int64(runs) != want.Runs || !near(gpus, float64(want.GPUSeconds)) ||
		!near(rgus, want.RGUSeconds) || !near(billed, want.BilledRGUSeconds) {
		return fmt.Errorf("%s has %d runs and %f GPU-, %f RGU- and %f billed RGU-seconds; the truth is %+v",
			cluster, runs, gpus, rgus, billed, want)
	}
	return nil
}
