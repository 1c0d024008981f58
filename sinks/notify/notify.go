// Package notify tells people what the ledger shows of their jobs, and administrators what needs their attention.
//
// Rules find notices. A notice goes to one person by mail, or to every administrator and the webhook, who also get a
// digest of the people's notices. A journal in the streams keeps any of them from being sent twice.
package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// Notifier is one look at the ledger for notices that are due.
type Notifier struct {
	Settings site.Notices
	Channels Channels
	Store    Store
	Reader   *report.Reader
	// Check runs the audit's checks, less some.
	Check func(ctx context.Context, skip ...string) ([]audit.Finding, error)
	// Statements computes those that are attached to the monthly notices.
	Statements func(context.Context, invoice.Request) (*invoice.Batch, error)
	// Currency is that of the site's prices, if it has any.
	Currency string
	// Emails has the people's addresses.
	Emails map[string]string
	// Now is in the site's zone.
	Now time.Time
}

// notice is something that a rule has found.
type notice struct {
	rule site.NoticeRule
	// about names the person, login, award or check.
	about string
	// topic tells apart the notices of one rule that one reader may get.
	topic string
	// toAdmins is false for a notice to a person. person is empty for a login that is not in the people list.
	toAdmins bool
	person   string
	content  Content
	// complete, if set, adds to the content what costs another query.
	complete func(context.Context, *Content) error
}

func (n notice) key() string { return n.rule.Rule + " " + n.topic }

var rules = map[string]func(*Notifier, context.Context, site.NoticeRule) ([]notice, error){
	site.RuleIdleGPUs:            (*Notifier).findLowUse,
	site.RuleLowCPUEfficiency:    (*Notifier).findLowUse,
	site.RuleLowMemoryEfficiency: (*Notifier).findLowUse,
	site.RuleAwardRunningOut:     (*Notifier).findAwards,
	site.RuleFailingCheck:        (*Notifier).findFaults,
	site.RuleFailingScrape:       (*Notifier).findFaults,
	site.RuleMonthlyStatement:    (*Notifier).findStatements,
}

// find applies every rule. One that fails holds back no other. Of two entries for one rule, the first that fits counts.
func (n *Notifier) find(ctx context.Context) (notices []notice, failures error) {
	seen := map[[3]string]bool{}
	for _, rule := range n.Settings.Rules {
		rule = rule.WithDefaults()
		found, err := rules[rule.Rule](n, ctx, rule)
		if err != nil {
			failures = errors.Join(failures, fmt.Errorf("rule %s: %w", rule.Rule, err))
			continue
		}
		for _, one := range found {
			one.rule, one.content.Rule, one.content.Person = rule, rule.Rule, one.person
			identity := [...]string{one.key(), one.about, one.person}
			excepted := slices.Contains(rule.Except, one.about) || slices.Contains(rule.Except, one.person)
			if !seen[identity] && !excepted {
				seen[identity], notices = true, append(notices, one)
			}
		}
	}
	return notices, failures
}

var administrator = report.Viewer{Everything: true}

// ask answers a report as a viewer may see it. pairs of name and value add to the parameters.
func (n *Notifier) ask(
	ctx context.Context, viewer report.Viewer, asked *report.Report, values url.Values, pairs ...string,
) (view.Answer, error) {
	return view.Ask(ctx, n.Reader, asked, with(values, append(pairs, "timezone", n.Now.Location().String())...), viewer)
}

// with returns a copy in which pairs of name and value replace what was there.
func with(values url.Values, pairs ...string) url.Values {
	changed := url.Values{}
	maps.Copy(changed, values)
	for pair := range slices.Chunk(pairs, 2) {
		changed.Set(pair[0], pair[1])
	}
	return changed
}

// link returns the address of a page of the dashboard.
func (n *Notifier) link(page string, values url.Values, pairs ...string) string {
	return strings.TrimSuffix(
		strings.TrimSuffix(n.Settings.URL, "/")+"/"+page+"?"+with(values, pairs...).Encode(), "?")
}
