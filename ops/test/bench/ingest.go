package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/ops/simulate"
)

func (b *bench) timeImport() error {
	slowest, err := b.configure(b.dataDir(), b.clusters...)
	if err != nil {
		return err
	}
	row("`rates add`, the slowest", seconds(slowest), "")
	var raw time.Duration
	var total cost
	for _, c := range b.clusters {
		var truth simulate.Totals
		path, err := b.write("sacct.txt", func(w io.Writer) (err error) {
			truth, err = c.WriteText(w, c.Runs(), simulate.TextOptions{})
			return err
		})
		if err != nil {
			return err
		}
		took, err := b.rawLoad(path)
		if err != nil {
			return err
		}
		spent, err := b.sluice("import", "--cluster", c.Name, path)
		if err == nil {
			err = b.checkTotals(c.Name, truth)
		}
		if err != nil {
			return err
		}
		raw, total = raw+took, cost{total.took + spent.took, max(total.peakMB, spent.peakMB)}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	row("`import` of sacct text, until queryable", perSecond(b.jobs, total.took),
		fmt.Sprintf("%.0f%% of the raw load, %s", 100*raw.Seconds()/total.took.Seconds(), perSecond(b.jobs, raw)))
	if err := b.reportMemory("`import`", total); err != nil {
		return err
	}
	if _, err := b.load(b.dataDir(), simulate.People(b.clusters...), "people", "load"); err != nil {
		return err
	}
	if _, err := b.load(b.dataDir(), simulate.Awards(b.clusters...), "awards", "load"); err != nil {
		return err
	}
	began := time.Now()
	if err := b.ledger.BuildRollups(b.ctx, time.UTC, 1); err != nil {
		return err
	}
	row("building all rollups, as `run`, `work` and `serve` do", perSecond(b.jobs, time.Since(began)), "")
	began = time.Now()
	if err := b.ledger.Compact(b.ctx, 1); err != nil {
		return err
	}
	row("merging each month into one part, as they do next", perSecond(b.jobs, time.Since(began)), "")
	return b.reportDisk()
}

// rawColumns are simulate.TextFields, typed as someone who loads sacct text by
// hand would type them.
const rawColumns = `JobID String, JobIDRaw UInt64, Cluster LowCardinality(String), User LowCardinality(String),
	Group LowCardinality(String), Account LowCardinality(String), Partition LowCardinality(String),
	QOS LowCardinality(String), State LowCardinality(String), ExitCode LowCardinality(String),
	Submit UInt32, Eligible String, Start String, End String, ElapsedRaw UInt32, Suspended String, TimelimitRaw String,
	NNodes UInt32, NodeList String, ReqTRES String, AllocTRES String, Flags LowCardinality(String),
	Reason LowCardinality(String), Priority UInt32, JobName String, WorkDir String`

// rawLoad times ClickHouse reading the file by itself, with no stream and no
// conversion, into a table as durable as the ledger.
func (b *bench) rawLoad(path string) (took time.Duration, err error) {
	if err := b.awaitMerges(); err != nil {
		return 0, err
	}
	for _, statement := range []string{
		"CREATE OR REPLACE TABLE raw_load (" + rawColumns + `) ENGINE = MergeTree
			PARTITION BY toYYYYMM(toDateTime(Submit)) ORDER BY (Cluster, Submit, JobIDRaw)
			SETTINGS fsync_after_insert = 1, fsync_part_directory = 1, min_bytes_for_wide_part = 268435456`,
		fmt.Sprintf(`INSERT INTO raw_load SELECT * FROM file('%s', CSVWithNames)
			SETTINGS format_csv_delimiter = '|', max_partitions_per_insert_block = 0`, path),
	} {
		began := time.Now()
		if err := b.sql().Exec(b.ctx, statement); err != nil {
			return 0, err
		}
		took = time.Since(began)
	}
	return took, b.sql().Exec(b.ctx, "DROP TABLE raw_load SYNC")
}

func (b *bench) reportMemory(of string, spent cost) error {
	nats, err := b.nats.PID()
	if err != nil {
		return err
	}
	engine, err := b.engine.PID()
	row("memory of "+of, fmt.Sprintf("%.0f MB", spent.peakMB),
		fmt.Sprintf("NATS %.0f MB, ClickHouse %.0f MB", peakMB(nats), peakMB(engine)))
	return err
}

func (b *bench) reportDisk() error {
	if err := b.awaitMerges(); err != nil {
		return err
	}
	var tables uint64
	err := b.sql().QueryRow(b.ctx, `
		SELECT sum(bytes_on_disk) FROM system.parts WHERE active AND database = currentDatabase()`).Scan(&tables)
	if err != nil {
		return err
	}
	var stream int64
	err = filepath.WalkDir(filepath.Join(b.dataDir(), "nats"), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if info, gone := entry.Info(); gone == nil {
			stream += info.Size()
		}
		return nil
	})
	row("disk for each job", fmt.Sprintf("%.0f bytes in ClickHouse, %.0f in the stream",
		float64(tables)/float64(b.jobs), float64(stream)/float64(b.jobs)), "")
	return err
}

func (b *bench) timeReplay() error {
	site, err := simulate.SiteFile(b.clusters...)
	if err != nil {
		return err
	}
	if err := b.awaitMerges(); err != nil {
		return err
	}
	spent, err := b.load(b.dataDir(), "rgu: {scale: iguane-2.0}\n"+site, "apply")
	if err != nil {
		return err
	}
	row("re-pricing every run (`apply` of another scale)", perSecond(b.jobs, spent.took), "")
	if err := b.sql().Exec(b.ctx, "DROP DATABASE sluice SYNC"); err != nil {
		return err
	}
	// With the database gone, the first scale goes back by the stream alone.
	restore := b.command(b.dataDir(), "apply", filepath.Join(b.dir, "input"))
	restore.Env = append(restore.Env, "SLUICE_NATS_URL="+b.nats.URL)
	if err := os.WriteFile(filepath.Join(b.dir, "input"), []byte(site), 0o600); err != nil {
		return err
	}
	if _, err := measure(restore); err != nil {
		return err
	}
	if spent, err = b.sluice("replay"); err != nil {
		return err
	}
	row("`replay` into an empty database", perSecond(b.jobs, spent.took), "")
	for _, c := range b.clusters {
		if err := b.checkTotals(c.Name, c.Totals()); err != nil {
			return err
		}
	}
	return b.reportMemory("`replay`", spent)
}

func (b *bench) timeJSON() error {
	config := b.clusters[0].Config
	config.Name, config.Jobs, config.WeightChanges = "json", min(b.jobs, 500_000), 0
	config.From = config.To.AddDate(0, -6, 0)
	c, err := simulate.New(config)
	if err != nil {
		return err
	}
	var truth simulate.Totals
	path, err := b.write("sacct.json", func(w io.Writer) (err error) {
		truth, err = c.WriteJSON(w, c.Runs())
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(path)
	if _, err := b.configure(b.dataDir(), c); err != nil {
		return err
	}
	if err := b.awaitMerges(); err != nil {
		return err
	}
	spent, err := b.sluice("import", "--cluster", c.Name, path)
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	kBPerJob := float64(info.Size()) / 1000 / float64(c.Jobs)
	row(fmt.Sprintf("`import` of sacct JSON, %.1f kB a job", kBPerJob), perSecond(c.Jobs, spent.took), "")
	if err := b.checkTotals(c.Name, truth); err != nil {
		return err
	}
	_, err = b.sluice("forget", "--yes", "--cluster", c.Name)
	return err
}

// timeOneShot times commands that have to start and stop the servers themselves. Each import is of another cluster,
// because runs that the ledger already has would cost less.
func (b *bench) timeOneShot() error {
	dir := filepath.Join(b.dir, "small")
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	var clusters []*simulate.Cluster
	var imports [][]string
	for i := range repeats {
		c, err := simulate.New(simulate.Config{
			Seed: b.seed, Name: fmt.Sprint("small", i), From: historyEnd.AddDate(0, -1, 0), To: historyEnd, Jobs: 1000,
		})
		if err != nil {
			return err
		}
		path, err := b.write(c.Name+".txt", func(w io.Writer) error {
			_, err := c.WriteText(w, c.Runs(), simulate.TextOptions{})
			return err
		})
		if err != nil {
			return err
		}
		clusters, imports = append(clusters, c), append(imports, []string{"import", "--cluster", c.Name, path})
	}
	if _, err := b.configure(dir, clusters...); err != nil {
		return err
	}
	usage := []string{"usage", "--by", "account", "--cluster", clusters[0].Name}
	for _, attempts := range [][][]string{imports, slices.Repeat([][]string{usage}, repeats)} {
		took, err := median(func(attempt int) error {
			_, err := measure(b.command(dir, attempts[attempt]...))
			return err
		})
		if err != nil {
			return err
		}
		row("one-shot `"+attempts[0][0]+"`, 1,000 jobs, servers' start and stop included", seconds(took), "")
	}
	return nil
}
