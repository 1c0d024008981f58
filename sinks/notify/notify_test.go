package notify_test

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/notify"
)

var send = notify.Options{Send: true}

func TestNotices(t *testing.T) {
	s := newStores(t)
	for name, test := range map[string]func(*testing.T, *stores){
		"each rule finds its own": eachRuleFindsItsOwn, "mail arrives once": mailArrivesOnce,
		"a statement has all that its reader may see": aStatementHasAllThatItsReaderMaySee,
		"an award names the jobs that use it":         anAwardNamesTheJobsThatUseIt,
		"a failing check names its jobs":              aFailingCheckNamesItsJobs,
		"a server that refuses at first":              aServerThatRefusesAtFirst,
		"a server that hangs at first":                aServerThatHangsAtFirst,
		"a server that never confirms":                aServerThatNeverConfirms,
		"mail goes over TLS with a login":             mailGoesOverTLSWithALogin,
		"the webhook":                                 theWebhook,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}

// news returns what a pass did, without what earlier ones had.
func news(t *testing.T, n *notify.Notifier, options notify.Options) (lines []string, err error) {
	deliveries, err := n.Pass(t.Context(), options)
	for _, d := range deliveries {
		if !d.Earlier {
			lines = append(lines, d.Rule+" "+d.About+" "+string(d.State))
		}
	}
	return lines, err
}

func eachRuleFindsItsOwn(t *testing.T, s *stores) {
	n := s.notifier(t, notify.Config{}, "{}")
	wasters := []string{"Ada", "Cy", "Eve", "Old", "ghost"}
	for rule, want := range map[string][]string{
		"{rule: idle_gpus}": wasters, "{rule: low_cpu_efficiency}": wasters, "{rule: low_memory_efficiency}": wasters,
		"{rule: idle_gpus, min_gpu_hours: 101}": nil, "{rule: idle_gpus, below: 0.125}": nil,
		"{rule: idle_gpus, clusters: [d]}":                           nil,
		"{rule: Idle_GPUs, below: 1, over: 6d, except: [Cy, ghost]}": {"Ada", "Bob", "Eve"},
		// Of the other two awards, one lasts and the ledger covers too little of the other.
		"{rule: award_running_out}": {"grant", "lab"}, "{rule: award_running_out, within: 1h}": nil,
		"{rule: failing_check}": {"gap"}, "{rule: failing_scrape}": {"scrape"},
		"{rule: monthly_statement}": {"Other", "Prof"},
	} {
		siteFile, err := site.ReadSite(strings.NewReader("notices: {rules: [" + rule + "]}"))
		require.NoError(t, err)
		n.Settings = siteFile.Notices
		deliveries, err := n.Pass(t.Context(), notify.Options{})
		require.NoError(t, err, rule)
		var about []string
		for _, d := range deliveries {
			about = append(about, d.About)
		}
		assert.ElementsMatch(t, want, about, rule)
	}

	n.Settings.Rules, n.Reader = site.AllNoticeRules(), nil
	deliveries, err := n.PassWithoutLedger(t.Context(), errors.New("a part is missing"), notify.Options{})
	require.ErrorContains(t, err, "a part is missing")
	require.Len(t, deliveries, 1)
	assert.Equal(t, "The checks could not run: a part is missing.", deliveries[0].Summary)
}

func aStatementHasAllThatItsReaderMaySee(t *testing.T, s *stores) {
	office := newPostOffice(t, nil, false)
	n := s.notifier(t, notify.Config{SMTPURL: "smtp://" + office.address}, "{rules: [{rule: monthly_statement}]}")
	n.Emails["Other"] = "other@example.org"
	_, err := n.Pass(t.Context(), send)
	require.NoError(t, err)
	letters := office.collect()
	require.Len(t, letters["prof"], 1)
	statement := letters["prof"][0]
	for _, part := range []string{
		"February 2025: 1 job, 2,000 CPU-hours, 100 GPU-hours, unknown RGU-hours, 50.00 CAD.",
		"That leaves out 100 GPU-hours of unknown RGU.", "25 of 100 measured GPU-hours went unused", "- Ada: 1 job, ",
		"The ledger covers c only from 2025-02-03", "The jobs that left most unused:", `of ada on c, named "february"`,
		"What to do: Ask the owners", "More: https://sluice.example.org/supervisor?",
	} {
		assert.Contains(t, statement.body, part)
	}
	require.Len(t, statement.attachments, 2)
	assert.Regexp(t, `<dt>Cost</dt>\s*<dd class="value">50\.00<`, statement.attachments["2025-02-supervisor-Prof.html"])
	assert.Regexp(t, `,cost,.*currency\s+2025-02,Prof,usage,Ada,.*,50,.*,CAD`,
		statement.attachments["2025-02-supervisor-Prof.csv"])
	assert.NotRegexp(t, `(?i)\bbob|unmeasured job`, fmt.Sprint(statement.body, statement.attachments))

	require.Len(t, letters["other"], 1)
	assert.Regexp(t, `The largest jobs:\s+- Job \d+ of bob on c, named "unmeasured job"\s+100 GPU-hours`,
		letters["other"][0].body)

	n.Settings.Rules[0].Clusters = []string{"c"}
	narrowed, err := n.Pass(t.Context(), notify.Options{})
	require.NoError(t, err)
	assert.Regexp(t, `^February 2025 on c: `, narrowed[0].Summary, "a part does not pass for the whole")
}

func anAwardNamesTheJobsThatUseIt(t *testing.T, s *stores) {
	n := s.notifier(t, notify.Config{},
		"{admins: [ops@example.org], rules: [{rule: award_running_out, supervisors: true, except: [lab, Other]}]}")
	deliveries, err := n.Pass(t.Context(), notify.Options{Write: true})
	require.NoError(t, err)
	require.Len(t, deliveries, 3, "the last is the digest")
	admins, profs := deliveries[0].Message.Body, deliveries[1].Message.Body
	assert.Contains(t, admins, "grant has used 500.00 of its 700.00 CAD on all clusters. "+
		"At the pace of the last 30 days, it runs out on 2025-03-2")
	assert.Equal(t, 5, strings.Count(admins, "50.00 CAD.\n"))
	assert.Equal(t, 2, strings.Count(profs, "- Job "))
	assert.Equal(t, 2, strings.Count(profs, " of ada on c"))
}

func aFailingCheckNamesItsJobs(t *testing.T, s *stores) {
	n := s.notifier(t, notify.Config{}, "{admins: [ops@example.org], rules: [{rule: failing_check}]}")
	book, err := settings.Follow(s.Streams).Current(t.Context())
	require.NoError(t, err)
	checks := audit.Audit{
		Reader: n.Reader, Ledger: s.Ledger, Book: book, Now: now, Extent: audit.Extent{To: schemas.LatestTime},
		Durability: s.Streams.Durability,
	}
	n.Check = checks.Run
	deliveries, err := n.Pass(t.Context(), notify.Options{Write: true})
	require.NoError(t, err)
	i := slices.IndexFunc(deliveries, func(d notify.Delivery) bool { return d.About == "unknown_gpus" })
	require.NotEqual(t, -1, i)
	assert.Contains(t, deliveries[i].Message.Body, "The largest jobs concerned:")
	assert.Equal(t, 5, strings.Count(deliveries[i].Message.Body, "  100 GPU-hours.\n"))
}

func mailArrivesOnce(t *testing.T, s *stores) {
	office := newPostOffice(t, nil, false)
	n := s.notifier(t, notify.Config{SMTPURL: "smtp://" + office.address}, `{admins: [ops@example.org], rules: [
		{rule: idle_gpus, quiet: 1d},
		{rule: low_cpu_efficiency, except: [Cy, Eve, Old, ghost],
			template: "{{(index .Jobs 0).Name}}\nSee {{.Link}}"}]}`)
	previews, err := n.Pass(t.Context(), notify.Options{Write: true})
	require.NoError(t, err)
	require.Empty(t, office.collect(), "nothing is sent unasked")
	ghost := previews[slices.IndexFunc(previews, func(d notify.Delivery) bool { return d.About == "ghost" })]
	assert.Contains(t, ghost.Message.Body, `named "ghosts"`, "a message without an address can be previewed")

	var processes sync.WaitGroup
	for range 3 {
		processes.Go(func() {
			_, err := n.Pass(t.Context(), send)
			assert.NoError(t, err)
		})
	}
	processes.Wait()
	letters := office.collect()
	require.ElementsMatch(t, []string{"ada", "eve", "ops"}, slices.Collect(maps.Keys(letters)))
	require.Len(t, letters["ada"], 2)
	require.Len(t, letters["eve"], 1)
	require.Len(t, letters["ops"], 1)
	const spelledOut = `x\r\nBcc: eve@example.org\r\n.\r\n<!channel>` + "```"
	slices.SortFunc(letters["ada"], func(a, b letter) int { return strings.Compare(a.subject, b.subject) })
	usual, custom := letters["ada"][0], letters["ada"][1]
	for _, part := range []string{
		"87.5 of 100 measured GPU-hours went unused (87.5%)", `Job 1 of ada on c, named "` + spelledOut, "What to do: ",
		"https://sluice.example.org/job?cluster=c&job=1",
	} {
		assert.Contains(t, usual.body, part)
	}
	assert.Equal(t, spelledOut, custom.subject)
	assert.NotContains(t, custom.raw, "\nBcc:")
	assert.NotRegexp(t, "bobs|cys|ghost", usual.body)
	assert.Contains(t, letters["eve"][0].body, "after the handover")
	assert.NotContains(t, letters["eve"][0].body, "before the handover")
	assert.Contains(t, letters["ops"][0].body, "[no_address] idle_gpus, Cy: ")
	assert.Contains(t, letters["ops"][0].body, "[no_address] idle_gpus, ghost: ")

	n.Now, n.Emails["Ada"], n.Emails["Cy"] = now.Add(23*time.Hour), "new@example.org", "cy@example.org"
	lines, err := news(t, n, send)
	require.NoError(t, err)
	assert.Equal(t, []string{"idle_gpus Cy sent"}, lines, "only the one who could not be reached before")
	assert.Len(t, office.collect(), 1)

	n.Now = now.Add(24 * time.Hour)
	_, err = n.Pass(t.Context(), send)
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"new", "eve", "ops"}, slices.Collect(maps.Keys(office.collect())))
}

func TestFaultySettingsAreRefused(t *testing.T) {
	for settings, fault := range map[string]string{
		"{from: nobody}": "not a mail address", "{url: sluice}": "url:", "{send: true}": "send needs rules",
		"{rules: [{rule: idle}]}":                                "is not one of award_running_out, ",
		"{rules: [{rule: idle_gpus, below: 25}]}":                "write 0.25",
		"{rules: [{rule: idle_gpus, below: .nan}]}":              "below must be a number",
		"{rules: [{rule: idle_gpus, over: 14}]}":                 "such as 14d",
		"{rules: [{rule: idle_gpus, within: 3d}]}":               "idle_gpus takes no within",
		"{rules: [{rule: idle_gpus, min_cpu_hours: 1}]}":         "takes no min_cpu_hours",
		`{rules: [{rule: idle_gpus, template: "a\n{{.Nope}}"}]}`: "Nope", "{digest_template: a}": "and then a body",
	} {
		siteFile, err := site.ReadSite(strings.NewReader("notices: " + settings))
		if err == nil {
			err = notify.CheckTemplates(siteFile.Notices)
		}
		assert.ErrorContains(t, err, fault, settings)
	}
	for _, config := range []notify.Config{
		{WebhookURL: "http://chat.example.org/secret"}, {SMTPURL: "mail.example.org:25"},
		{SMTPURL: "smtp://u:secret%@x"}, {SMTPURL: "smtp://u:secret@localhost", SMTPCAFile: "message.txt"},
	} {
		config.Timeout = time.Second
		_, err := config.Open("hpc@example.org")
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}
