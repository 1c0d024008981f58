package site

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Notices say who is told what. Like Access, they are read only from the local site file: whoever can publish must
// not be able to choose who is sent what.
type Notices struct {
	From   string   `yaml:"from,omitempty"`
	Admins []string `yaml:"admins,omitempty"`
	// URL is the dashboard's address, for links.
	URL string `yaml:"url,omitempty"`
	// Send lets `sluice run` send what is due, once in Every.
	Send           bool         `yaml:"send,omitempty"`
	Every          Length       `yaml:"every,omitempty"`
	DigestTemplate string       `yaml:"digest_template,omitempty"`
	Rules          []NoticeRule `yaml:"rules,omitempty"`
}

// NoticeRule is one reason to tell somebody. Each rule takes the keys that have a default in noticeRules.
type NoticeRule struct {
	Rule string `yaml:"rule"`
	// Below is the share of use under which a person is told.
	Below          *float64 `yaml:"below,omitempty"`
	MinGPUHours    *float64 `yaml:"min_gpu_hours,omitempty"`
	MinCPUHours    *float64 `yaml:"min_cpu_hours,omitempty"`
	MinMemGiBHours *float64 `yaml:"min_mem_gib_hours,omitempty"`
	// Over is how far back a rule looks, and Within how far ahead.
	Over   Length `yaml:"over,omitempty"`
	Within Length `yaml:"within,omitempty"`
	// Supervisors also tells those whose people use an award.
	Supervisors *bool `yaml:"supervisors,omitempty"`

	// Every rule takes the rest. Quiet is how long it then leaves a reader alone: by default, Over or Within.
	Quiet    Length   `yaml:"quiet,omitempty"`
	Clusters []string `yaml:"clusters,omitempty"`
	// Except names people, unlisted logins, awards or checks.
	Except   []string `yaml:"except,omitempty"`
	Template string   `yaml:"template,omitempty"`
}

// The rules.
const (
	RuleIdleGPUs            = "idle_gpus"
	RuleLowCPUEfficiency    = "low_cpu_efficiency"
	RuleLowMemoryEfficiency = "low_memory_efficiency"
	RuleAwardRunningOut     = "award_running_out"
	RuleFailingCheck        = "failing_check"
	RuleFailingScrape       = "failing_scrape"
	RuleMonthlyStatement    = "monthly_statement"
)

// noticeRules has each rule's defaults.
var noticeRules = map[string]NoticeRule{
	RuleIdleGPUs:            {Below: new(0.25), MinGPUHours: new(50.), Over: "14d"},
	RuleLowCPUEfficiency:    {Below: new(0.25), MinCPUHours: new(1000.), Over: "14d"},
	RuleLowMemoryEfficiency: {Below: new(0.25), MinMemGiBHours: new(10000.), Over: "14d"},
	RuleAwardRunningOut:     {Within: "30d", Supervisors: new(false)},
	RuleFailingCheck:        {Quiet: "7d"},
	RuleFailingScrape:       {Quiet: "1d"},
	RuleMonthlyStatement:    {Quiet: "9w"}, // longer than any month is the last one
}

// AllNoticeRules returns every rule, with no key set.
func AllNoticeRules() (rules []NoticeRule) {
	for _, name := range slices.Sorted(maps.Keys(noticeRules)) {
		rules = append(rules, NoticeRule{Rule: name})
	}
	return rules
}

// WithDefaults returns the rule with a value for each key that it takes.
func (r NoticeRule) WithDefaults() NoticeRule {
	r.Rule = strings.ReplaceAll(strings.ToLower(r.Rule), "-", "_")
	usual := noticeRules[r.Rule]
	r.Below, r.MinGPUHours = cmp.Or(r.Below, usual.Below), cmp.Or(r.MinGPUHours, usual.MinGPUHours)
	r.MinCPUHours = cmp.Or(r.MinCPUHours, usual.MinCPUHours)
	r.MinMemGiBHours = cmp.Or(r.MinMemGiBHours, usual.MinMemGiBHours)
	r.Over, r.Within = cmp.Or(r.Over, usual.Over), cmp.Or(r.Within, usual.Within)
	r.Supervisors, r.Quiet = cmp.Or(r.Supervisors, usual.Supervisors), cmp.Or(r.Quiet, usual.Quiet, r.Over, r.Within)
	return r
}

// Validate checks all but the templates.
func (n Notices) Validate() error {
	var f faults
	for _, address := range slices.DeleteFunc(append([]string{n.From}, n.Admins...), isEmpty) {
		_, err := mail.ParseAddress(address)
		f.require(err == nil, fmt.Sprintf("%.80q is not a mail address", address))
	}
	link, err := url.Parse(n.URL)
	f.require(n.URL == "" || err == nil && link.Host != "" && strings.HasPrefix(link.Scheme, "http"),
		"url: give the dashboard's address, such as https://sluice.example.org")
	f.require(!n.Send || len(n.Rules) > 0, "send needs rules")
	f.add("every", n.Every.check())
	for i, rule := range n.Rules {
		f.add(fmt.Sprintf("rules[%d]", i), rule.WithDefaults().validate())
	}
	return errors.Join(f...)
}

func isEmpty(text string) bool { return text == "" }

func (r NoticeRule) validate() error {
	usual, found := noticeRules[r.Rule]
	if !found {
		return fmt.Errorf("rule: %.40q is not one of %s", r.Rule,
			strings.Join(slices.Sorted(maps.Keys(noticeRules)), ", "))
	}
	var f faults
	number := func(key string, given, byDefault *float64) {
		f.require(given == nil || byDefault != nil, r.Rule+" takes no "+key)
		f.require(given == nil || *given >= 0, key+" must be a number of 0 or more")
	}
	number("below", r.Below, usual.Below)
	number("min_gpu_hours", r.MinGPUHours, usual.MinGPUHours)
	number("min_cpu_hours", r.MinCPUHours, usual.MinCPUHours)
	number("min_mem_gib_hours", r.MinMemGiBHours, usual.MinMemGiBHours)
	f.require(r.Below == nil || *r.Below <= 1, "below is a share of 1: write 0.25 for 25%")
	f.require(r.Over == "" || usual.Over != "", r.Rule+" takes no over")
	f.require(r.Within == "" || usual.Within != "", r.Rule+" takes no within")
	f.require(r.Supervisors == nil || usual.Supervisors != nil, r.Rule+" takes no supervisors")
	f.add("over", r.Over.check())
	f.add("within", r.Within.check())
	if r.Quiet != r.Over && r.Quiet != r.Within {
		f.add("quiet", r.Quiet.check())
	}
	return errors.Join(f...)
}

// Length is a length of time as a user wrote it, such as 14d.
type Length string

var (
	lengthParts = regexp.MustCompile(`(?i)^([1-9]\d{0,3}) ?(min|h|d|w)(?:ute|our|ay|eek)?s?$`)
	lengthUnits = map[string]time.Duration{
		"min": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "w": 7 * 24 * time.Hour,
	}
)

// Duration returns the length, or 0 if it is empty or malformed. A day has 24 hours.
func (l Length) Duration() time.Duration {
	parts := lengthParts.FindStringSubmatch(string(l))
	if parts == nil {
		return 0
	}
	count, _ := strconv.Atoi(parts[1])
	return time.Duration(count) * lengthUnits[strings.ToLower(parts[2])]
}

func (l Length) check() error {
	if l != "" && l.Duration() == 0 {
		return fmt.Errorf("%.40q is not a length of time in min, h, d or w, such as 14d", l)
	}
	return nil
}
