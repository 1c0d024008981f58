package notify

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strings"
	"time"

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
		"at", table.Instant(n.Now), "current", "true", "fields", view.AwardFields, "sort", "runs_out")
	horizon := n.Now.Add(rule.Within.Duration()).Format(time.DateOnly)
	var notices []notice
	for _, award := range awards.Rows {
		isSoon := award["runs_out"].Text != "" && award["runs_out"].Text <= horizon
		if !isSoon || award.Amount("left") > 0 && award.Number("covered_share") < leastCovered {
			continue
		}
		name := award["award"].Text
		found := notice{
			about: name, toAdmins: true, content: describeAward(award),
			topic: fmt.Sprint(name, " ", award["cluster"].Text, " ", award.Time("start").Unix(), " ",
				award["resource"].Text, " ", award["measure"].Text),
		}
		found.content.Link = n.link("awards", nil, "account", name)
		if notices = append(notices, found); *rule.Supervisors {
			theirs, err := n.toSupervisors(ctx, found, award)
			if err != nil {
				return nil, err
			}
			notices = append(notices, theirs...)
		}
	}
	return notices, err
}

func describeAward(award view.Row) Content {
	name, runsOut := award["award"].Text, "runs out on "
	if award.Amount("left") <= 0 {
		runsOut = "ran out on "
	}
	unit := strings.ToUpper(award["resource"].Text) + "-years"
	if award["resource"].Text == "cost" {
		unit = "in money"
	}
	content := Content{
		Subject: "The award " + name + " " + runsOut + award["runs_out"].Text,
		Summary: fmt.Sprintf("%s has used %s of its %s %s on %s, and %s%s. It ends on %s.",
			name, view.Number(award.Amount("used")), view.Number(award.Amount("awarded")),
			unit, cmp.Or(award["cluster"].Text, "all clusters"),
			runsOut, award["runs_out"].Text, day(award.Time("end"))),
		Details: []string{"Its use is " + view.Percent(award.Number("pace")) + " of what would last to its end."},
		Advice:  "Slow down, or have the award raised.",
	}
	if covered := award.Number("covered_share"); covered < 0.99 {
		content.Details = append(content.Details, "The ledger covers "+view.Percent(covered)+" of its time so far.")
	}
	return content
}

// toSupervisors copies a notice to each supervisor whose people have used the award, and whose statement so shows it.
func (n *Notifier) toSupervisors(ctx context.Context, original notice, award view.Row) ([]notice, error) {
	used := url.Values{
		"account": award.List("accounts"), "from": {award["start"].Text}, "cluster": {award["cluster"].Text},
	}
	users, err := n.ask(ctx, administrator, report.Usage, used, "by", "supervisor", "fields", "jobs")
	var notices []notice
	for _, row := range users.Rows {
		if copied := original; row["supervisor"].Text != "" {
			copied.toAdmins, copied.person = false, row["supervisor"].Text
			copied.content.Link = n.link("supervisor", used, "supervisor", copied.person)
			notices = append(notices, copied)
		}
	}
	return notices, err
}
