package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// timeLogs imports three months of PBS's daily logs, and the same runs as LSF's lsb.acct.
func (b *bench) timeLogs() error {
	config := b.clusters[0].Config
	config.Jobs, config.WeightChanges, config.From = min(b.jobs, 1_000_000), 0, config.To.AddDate(0, -3, 0)
	c, err := simulate.New(config)
	if err != nil {
		return err
	}
	folder, err := os.MkdirTemp(b.dir, "pbs")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	truth, err := c.WritePBS(func(name string, text []byte) error {
		return os.WriteFile(filepath.Join(folder, name), text, 0o600)
	})
	if err == nil {
		err = b.timeLog("PBS's daily logs", c.LogSettings("pbs"), folder, truth)
	}
	if err != nil {
		return err
	}
	path, err := b.write("lsb.acct", func(w io.Writer) (err error) {
		truth, err = c.WriteLSF(w)
		return err
	})
	if err != nil {
		return err
	}
	defer os.Remove(path)
	return b.timeLog("lsb.acct", c.LogSettings("lsf"), path, truth)
}

// timeLog also gives the processor time of the command and both servers, which other work on the machine alters less.
func (b *bench) timeLog(title string, settings site.Settings, path string, truth simulate.Totals) error {
	cluster := settings.Scheduler
	text, err := site.EncodeYAML(site.Site{Clusters: map[string]site.Cluster{cluster: {Settings: settings}}})
	if err == nil {
		_, err = b.load(b.dataDir(), text, "apply")
	}
	if err = errors.Join(err, b.awaitMerges()); err != nil {
		return err
	}
	command := b.command(b.dataDir(), "import", "--cluster", cluster, path)
	before, err := serversTime(b.nats, b.engine)
	if err != nil {
		return err
	}
	spent, err := measure(command)
	if err != nil {
		return err
	}
	after, err := serversTime(b.nats, b.engine)
	if err = errors.Join(err, b.checkTotals(cluster, truth)); err != nil {
		return err
	}
	own, runs := command.ProcessState.UserTime()+command.ProcessState.SystemTime(), int(truth.Runs)
	row("`import` of "+title+", until queryable", perSecond(runs, spent.took), fmt.Sprintf(
		"%s by processor time: %s in the command and %s in the servers; %.0f MB",
		perSecond(runs, own+after-before), seconds(own), seconds(after-before), spent.peakMB))
	_, err = b.sluice("forget", "--yes", "--cluster", cluster)
	return err
}

// serversTime returns the processor time that some servers have had so far.
func serversTime(servers ...*embedded.Server) (total time.Duration, err error) {
	// In /proc/PID/stat, utime and stime have these places after the name, and count hundredths of a second.
	const atUser, atSystem, tick = 11, 12, 10 * time.Millisecond
	for _, server := range servers {
		pid, err := server.PID()
		if err != nil {
			return 0, err
		}
		stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
		if err != nil {
			return 0, err
		}
		fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
		for _, field := range fields[atUser : atSystem+1] {
			ticks, err := strconv.Atoi(field)
			if err != nil {
				return 0, err
			}
			total += time.Duration(ticks) * tick
		}
	}
	return total, nil
}
