package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// leastCovered is the share of an award's time so far that the ledger must cover before its pace is trusted.
const leastCovered = 0.5

// findAwards finds the budgets that have run out, or soon will.
func (n *Notifier) findAwards(ctx context.Context, rule site.NoticeRule) ([]notice, error) {
	awards, err := n.ask(ctx, administrator, report.Allocations, url.Values{"cluster": rule.Clusters},
		"at", table.Instant(n.Now), "current", "true", "fields", view.AwardFields+",projected_runs_out",
		"sort", "runs_out")
	horizon := day(n.Now.Add(rule.Within.Duration()))
	ledgerAccounts := sync.OnceValues(func() ([]string, error) {
		return n.Reader.AskAs(administrator).Names(ctx, "account")
	})
	var notices []notice
	for _, award := range awards.Rows {
		lastDay, _ := runsOut(award)
		isGuess := award.Amount("left") > 0 && award.Number("covered_share") < leastCovered
		if lastDay == "" || lastDay > horizon || isGuess {
			continue
		}
		accounts, err := ledgerAccounts()
		if err != nil {
			return nil, err
		}
		used := usageOf(award, accounts)
		notices = append(notices, n.awardNotice(award, used, administrator))
		if *rule.Supervisors {
			theirs, err := n.toSupervisors(ctx, award, used)
			if err != nil {
				return nil, err
			}
			notices = append(notices, theirs...)
		}
	}
	return notices, err
}

// runsOut returns the day on which an award runs out, such as 2025-03-29, or nothing if it lasts. The pace so far
// would miss a rush after an idle half year, so that of the last 30 days counts where it gives an earlier day.
func runsOut(award view.Row) (lastDay, pace string) {
	steady, recent := award["runs_out"].Text, award["projected_runs_out"].Text
	if recent != "" && (steady == "" || recent < steady) {
		return recent, "the pace of the last 30 days"
	}
	return steady, "its pace so far"
}

// awardNotice is for the administrators, or for one person. used is what usageOf returned.
func (n *Notifier) awardNotice(award view.Row, used url.Values, reader report.Viewer) notice {
	name := award["award"].Text
	found := notice{
		about: name, toAdmins: reader.Everything, person: reader.Person, content: n.describeAward(award),
		topic: fmt.Sprint(name, " ", award["cluster"].Text, " ", award.Time("start").Unix(), " ",
			award["resource"].Text, " ", award["measure"].Text),
	}
	if found.content.Link = n.link("awards", nil, "account", report.Literal(name)); !reader.Everything {
		found.content.Link = n.link("supervisor", used, "supervisor", report.Literal(reader.Person))
	}
	measure, unit := award.AwardMeasure(), n.Currency
	if award["resource"].Text != schemas.ResourceCost {
		unit = strings.ReplaceAll(view.Title(measure), "Billed", "billed")
	}
	since := time.Unix(max(n.Now.AddDate(0, 0, -30).Unix(), award.Time("start").Unix()), 0)
	found.complete = func(ctx context.Context, content *Content) error {
		return n.nameJobs(ctx, content, reader, with(used, "from", table.Instant(since), "to", table.Instant(n.Now)),
			largestBy("The jobs that used most of it in the last 30 days", measure, unit))
	}
	return found
}

// usageOf returns the parameters for the runs that count against an award. An award covers its accounts in any letter
// case and a filter does not, so this adds the spellings that the ledger has.
func usageOf(award view.Row, ledgerAccounts []string) url.Values {
	accounts := award.List("accounts")
	for _, account := range ledgerAccounts {
		if slices.Contains(accounts, strings.ToLower(account)) && !slices.Contains(accounts, account) {
			accounts = append(accounts, account)
		}
	}
	used := url.Values{"from": {award["start"].Text}}
	for _, account := range accounts {
		used.Add("account", report.Literal(account))
	}
	if cluster := award["cluster"].Text; cluster != "" {
		used.Set("cluster", cluster)
	}
	return used
}

func (n *Notifier) describeAward(award view.Row) Content {
	name := award["award"].Text
	lastDay, pace := runsOut(award)
	state, forecast := "runs out on "+lastDay, "At "+pace+", it"
	switch {
	case award.Amount("left") <= 0:
		state, forecast = "ran out on "+lastDay, "It"
	case lastDay < day(n.Now): // in time that the ledger does not cover
		state = "may have run out on " + lastDay
	}
	unit := strings.ToUpper(award["resource"].Text) + "-years"
	if award["resource"].Text == schemas.ResourceCost {
		unit = n.Currency
	}
	amount := func(which string) string { return view.Show(award, award.AmountColumn(which)).Text }
	content := Content{
		Subject: "The award " + name + " " + state,
		Summary: fmt.Sprintf("%s has used %s of its %s %s on %s. %s %s, and it ends on %s.",
			name, amount("used"), amount("awarded"), unit, cmp.Or(award["cluster"].Text, "all clusters"),
			forecast, state, day(award.Time("end"))),
		Details: []string{"Its pace so far is " + table.Percent(award.Number("pace")) + "; 100% would just last."},
		Advice:  "Run less on this award, or have it raised.",
	}
	if covered := award.Number("covered_share"); covered < 0.99 {
		content.Details = append(content.Details, "The ledger covers "+table.Percent(covered)+" of its time so far.")
	}
	return content
}

// toSupervisors gives a notice to each supervisor whose people have used an award, and whose statement so shows it.
func (n *Notifier) toSupervisors(ctx context.Context, award view.Row, used url.Values) (notices []notice, err error) {
	users, err := n.ask(ctx, administrator, report.Usage, used, "by", "supervisor", "fields", "jobs")
	for _, row := range users.Rows {
		if supervisor := row["supervisor"].Text; supervisor != "" {
			notices = append(notices, n.awardNotice(award, used, report.Viewer{Person: supervisor}))
		}
	}
	return notices, err
}
