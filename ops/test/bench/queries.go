package main

import (
	"fmt"
	"net/url"
	"strings"
	"time"
)

// subjects are the busiest account and user of the first cluster, and a job and an
// array from the middle of the period.
type subjects struct {
	cluster, account, user, supervisor string
	job, array                         uint64
}

func (b *bench) findSubjects() (s subjects, err error) {
	if err := b.awaitMerges(); err != nil {
		return s, err
	}
	s.cluster = b.clusters[0].Name
	found := b.sql().QueryRow(b.ctx, `
		SELECT topK(1)(account)[1], topK(1)(user)[1], min(job_id), ifNull(min(array_job_id), 0)
		FROM jobs WHERE cluster = ? AND start_time >= ?`, s.cluster, periodStart.AddDate(0, 3, 0))
	if err := found.Scan(&s.account, &s.user, &s.job, &s.array); err != nil {
		return s, err
	}
	err = b.sql().QueryRow(b.ctx, "SELECT ifNull(max(supervisor), '') FROM people").Scan(&s.supervisor)
	return s, err
}

// fill replaces the placeholders of a command or an address.
func (s subjects) fill(text string) string {
	from, to := periodStart.Format(time.DateOnly), historyEnd.Format(time.DateOnly)
	return strings.NewReplacer(
		"PERIOD", "--from "+from+" --to "+to, "END", to,
		"DATES", "from="+from+"&to="+to, "EVER", "from=2010-01-01&to="+to, "SUPERVISOR", url.QueryEscape(s.supervisor),

		"CLUSTER", s.cluster, "ACCOUNT", s.account, "USER", s.user,
		"JOB", fmt.Sprint(s.job), "ARRAY", fmt.Sprint(s.array),
	).Replace(text)
}

var commands = []string{
	"sql SELECT(1)",
	"usage PERIOD --by cluster,account",
	"usage PERIOD --by cluster,gpu_model --every day --timezone America/Montreal",
	"usage PERIOD --by cluster --every hour",
	"usage PERIOD --by supervisor --every month",
	"usage --by cluster --every year",
	"jobs PERIOD --user USER --limit 100",
	"allocations --at END",
	"fairshare --cluster CLUSTER --at END",
	"limits PERIOD",
	"waits PERIOD",
	"queue PERIOD",
	"utilization PERIOD",
	"arrays PERIOD --limit 100",
	"groups PERIOD",
	"demand PERIOD --cluster CLUSTER",
	"usage PERIOD --by account --with efficiency,energy",
	"usage --month 2026-09 --by account --as-of now",
	"explain --cluster CLUSTER JOB",
	"status",
	"check",
	"rates infer --cluster CLUSTER",
}

func (b *bench) timeCommands() error {
	s, err := b.findSubjects()
	if err != nil {
		return err
	}
	for _, line := range commands {
		took, err := median(func(int) error {
			_, err := b.sluice(append(strings.Fields(s.fill(line)), "--output", "csv")...)
			return err
		})
		if err != nil {
			return err
		}
		row("`"+line+"`", seconds(took), "")
	}
	return nil
}
