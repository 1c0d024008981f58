// Package demo writes the files of a simulated site, and the commands that load them.
package demo

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// Days is the length of the simulated history.
const Days = 120

// Script is the arguments of each command of the demo.
type Script struct {
	Clusters []string
	Load     [][]string
	Report   []string
	// Month is the one that Load closes.
	Month string
	// Truth is what the ledger must total once it is loaded.
	Truth map[string]simulate.Totals
}

// Write simulates the days before now into a folder.
func Write(dir string, seed uint64, jobs int, now time.Time) (*Script, error) {
	to := now.UTC().Truncate(time.Hour)
	from := to.Truncate(24*time.Hour).AddDate(0, 0, -Days)
	w := &writer{dir: dir, script: Script{Truth: map[string]simulate.Totals{}}}
	siteFile := site.Site{Clusters: map[string]site.Cluster{}, Currency: "CAD", Prices: firstPrices}
	var clusters []*simulate.Cluster
	for _, plan := range []struct {
		name, zone string
		percent    int
		write      func(*writer, *simulate.Cluster) site.Settings
	}{
		{"aspen", "America/Montreal", 45, (*writer).slurmText},
		{"birch", "America/Vancouver", 25, (*writer).slurmText},
		{"larch", "UTC", 10, (*writer).slurmJSON},
		{"maple", "Europe/Madrid", 10, (*writer).gridEngine},
		{"rowan", "Europe/Paris", 10, (*writer).oar},
	} {
		zone, err := schemas.LoadZone(plan.zone)
		if err != nil {
			return nil, err
		}
		cluster, err := simulate.New(simulate.Config{
			Seed: seed, Name: plan.name, From: from, To: to, Zone: zone,
			Jobs: jobs * plan.percent / 100, WeightChanges: 1,
		})
		if err != nil {
			return nil, err
		}
		clusters, w.script.Clusters = append(clusters, cluster), append(w.script.Clusters, plan.name)
		siteFile.Clusters[plan.name] = site.Cluster{Settings: plan.write(w, cluster)}
	}
	settings, err := site.EncodeYAML(siteFile)
	w.script.Load = append([][]string{{"apply", w.text("site.yaml", settings)}}, w.script.Load...)
	w.load("people", "load", w.text("people.csv", simulate.People(clusters...)))
	const slurmClusters = 3 // The other schedulers name their accounts by project.
	w.load("awards", "load", w.text("awards.csv", simulate.Awards(clusters[:slurmClusters]...)))
	w.closeMonth(siteFile, to)
	w.script.Report = []string{
		"usage", "--from", from.Format(time.DateOnly), "--to", table.Instant(to), "--by", "cluster",
		"--fields", "jobs,cpu_hours,gpu_hours,rgu_hours",
	}
	return &w.script, errors.Join(err, w.err)
}

// writer writes files and notes the commands that load them. It keeps every error for Write to return.
type writer struct {
	dir    string
	script Script
	err    error
}

func (w *writer) load(args ...string) { w.script.Load = append(w.script.Load, args) }

func (w *writer) file(name string, write func(io.Writer) error) string {
	path := filepath.Join(w.dir, name)
	file, err := os.Create(path)
	if err == nil {
		buffered := bufio.NewWriter(file)
		err = errors.Join(write(buffered), buffered.Flush(), file.Close())
	}
	w.err = errors.Join(w.err, err)
	return path
}

func (w *writer) text(name, content string) string {
	return w.file(name, func(out io.Writer) error {
		_, err := io.WriteString(out, content)
		return err
	})
}

func (w *writer) jobs(c *simulate.Cluster, name string, write func(io.Writer) (simulate.Totals, error)) {
	w.load("import", "--cluster", c.Name, w.file(c.Name+name, func(out io.Writer) (err error) {
		w.script.Truth[c.Name], err = write(out)
		return err
	}))
}

func (w *writer) rates(c *simulate.Cluster, since time.Time, files ...string) {
	w.load(append([]string{"rates", "add", "--cluster", c.Name, "--since", table.Instant(since.UTC())}, files...)...)
}

func (w *writer) slurmRates(c *simulate.Cluster) {
	for i, era := range c.Eras {
		files := []string{w.text(fmt.Sprintf("%s-slurm.conf.%d", c.Name, i+1), c.SlurmConf(era))}
		if nodes, err := c.Scontrol(era, "node"); err == nil && dumps[c.Name].Steps { // it names the nodes' release
			files = append(files, w.text(c.Name+"-nodes.txt", nodes))
		}
		if i == 0 {
			files = append(files, w.text(c.Name+"-assoc.txt", c.Associations()), w.text(c.Name+"-qos.txt", c.QOS()))
		}
		w.rates(c, era.Since, files...)
	}
}

func (w *writer) slurmText(c *simulate.Cluster) site.Settings {
	w.slurmRates(c)
	w.jobs(c, "-sacct.txt", func(out io.Writer) (simulate.Totals, error) {
		return c.WriteText(out, c.Runs(), dumps[c.Name])
	})
	w.outages(c)
	return withEnergy(c.Settings())
}

func (w *writer) slurmJSON(c *simulate.Cluster) site.Settings {
	w.slurmRates(c)
	w.jobs(c, "-sacct.json", func(out io.Writer) (simulate.Totals, error) { return c.WriteJSON(out, c.Runs()) })
	w.outages(c)
	return c.Settings()
}

func (w *writer) gridEngine(c *simulate.Cluster) site.Settings {
	w.jobs(c, "-accounting", c.WriteGridEngine)
	return c.GridEngineSettings()
}

func (w *writer) oar(c *simulate.Cluster) site.Settings {
	w.rates(c, c.From, w.file(c.Name+"-oarnodes.json", c.WriteOARNodes))
	w.jobs(c, "-oarstat.json", c.WriteOAR)
	return c.OARSettings()
}
