package notify

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// scrapeCheck is the one of the audit's checks that has a rule to itself.
const scrapeCheck = "scrape"

// findFaults gives a notice for each check that fails on each cluster.
func (n *Notifier) findFaults(ctx context.Context, rule site.NoticeRule) ([]notice, error) {
	skip := slices.DeleteFunc(slices.Clone(audit.Names), func(name string) bool {
		return (name == scrapeCheck) == (rule.Rule == site.RuleFailingScrape)
	})
	findings, err := n.Check(ctx, skip...)
	if err != nil && ctx.Err() == nil { // a damaged ledger is what administrators most need to hear of
		findings, err = []audit.Finding{{
			Check: "ledger", Fault: true, Cause: "the checks could not run: " + err.Error(),
			Remedy: "run `sluice check`",
		}}, nil
	}
	var notices []notice
	for _, f := range findings {
		if !f.Fault || f.Cluster != "" && rule.Clusters != nil && !slices.Contains(rule.Clusters, f.Cluster) {
			continue
		}
		cause, topic := view.Capitalize(f.Cause), f.Check
		if f.GPUHours > 0 {
			cause += " (" + table.Figure(f.GPUHours) + " GPU-hours)"
		}
		if f.Cluster != "" {
			topic += " on " + f.Cluster
		}
		if i := slices.IndexFunc(notices, func(other notice) bool { return other.topic == topic }); i >= 0 {
			notices[i].content.Details = append(notices[i].content.Details, cause+".")
			continue
		}
		found := notice{about: f.Check, topic: topic, toAdmins: true, content: Content{
			Subject: "A check fails: " + topic, Summary: cause + ".", Advice: view.Capitalize(f.Remedy),
			Link: n.link("health", nil),
		}}
		if f.Runs != nil {
			found.complete = func(ctx context.Context, content *Content) error {
				return n.nameAffected(ctx, content, f)
			}
		}
		notices = append(notices, found)
	}
	return notices, err
}

// nameAffected adds to a message the largest of the jobs that a finding is about.
func (n *Notifier) nameAffected(ctx context.Context, content *Content, f audit.Finding) error {
	by := largestBy("The largest jobs concerned", "gpu_hours", "GPU-hours")
	if f.GPUHours == 0 { // as when the fault is that their GPUs are unknown
		by = largestBy("The longest jobs concerned", "elapsed", "long")
	}
	return n.nameJobs(ctx, content, administrator, with(f.Runs, "cluster", f.Cluster, "clip", "false"), by)
}

// PassWithoutLedger is Pass for a ledger that cannot be opened. It applies only the rule failing_check, to that cause.
func (n *Notifier) PassWithoutLedger(ctx context.Context, cause error, options Options) ([]Delivery, error) {
	narrowed := *n
	narrowed.Settings.Rules = slices.DeleteFunc(slices.Clone(n.Settings.Rules), func(rule site.NoticeRule) bool {
		return rule.WithDefaults().Rule != site.RuleFailingCheck
	})
	narrowed.Check = func(context.Context, ...string) ([]audit.Finding, error) { return nil, cause }
	deliveries, err := narrowed.Pass(ctx, options)
	return deliveries, errors.Join(cause, err)
}
