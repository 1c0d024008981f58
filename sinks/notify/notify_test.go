package notify_test

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sinks/report"
)

var send = notify.Options{Send: true}

func TestNotices(t *testing.T) {
	reader := newLedger(t)
	for name, test := range map[string]func(*testing.T, *report.Reader){
		"each rule finds its own": eachRuleFindsItsOwn, "mail arrives once": mailArrivesOnce,
		"a server that fails at first": aServerThatFailsAtFirst,
		"a server that never confirms": aServerThatNeverConfirms,
		"the webhook":                  theWebhook,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, reader)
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

func eachRuleFindsItsOwn(t *testing.T, reader *report.Reader) {
	n := newNotifier(t, reader, notify.Config{}, "{}")
	wasters := []string{"Ada", "Cy", "Eve", "Old", "ghost"}
	for rule, want := range map[string][]string{
		"{rule: idle_gpus}": wasters, "{rule: low_cpu_efficiency}": wasters, "{rule: low_memory_efficiency}": wasters,
		"{rule: idle_gpus, min_gpu_hours: 101}": nil, "{rule: idle_gpus, below: 0.125}": nil,
		"{rule: idle_gpus, clusters: [d]}":                           nil,
		"{rule: Idle_GPUs, below: 1, over: 6d, except: [Cy, ghost]}": {"Ada", "Bob", "Eve"},
		// Of the other two awards, one lasts and the ledger covers too little of the other.
		"{rule: award_running_out}": {"lab"}, "{rule: award_running_out, within: 1h}": nil,
		"{rule: award_running_out, supervisors: true}": {"lab", "lab", "lab"},
		"{rule: failing_check}":                        {"gap"}, "{rule: failing_scrape}": {"scrape"},
		"{rule: monthly_statement}": {"Prof"},
	} {
		siteFile, err := site.ReadSite(strings.NewReader("notices: {rules: [" + rule + "]}"))
		require.NoError(t, err)
		n.Settings = siteFile.Notices
		deliveries, err := n.Pass(t.Context(), notify.Options{Write: strings.Contains(rule, "statement")})
		require.NoError(t, err, rule)
		var about []string
		for _, d := range deliveries {
			if about = append(about, d.About); d.Rule == site.RuleMonthlyStatement {
				assert.Contains(t, d.Message.Body, "- Ada: 1 jobs, 2,000 CPU-hours, 100 GPU-hours, unknown RGU-hours")
				assert.Contains(t, d.Message.Body, "The ledger covers c only from 2025-02-13")
			}
		}
		assert.ElementsMatch(t, want, about, rule)
	}

	n.Settings.Rules = []site.NoticeRule{{Rule: site.RuleFailingCheck}}
	n.Check = func(context.Context, ...string) ([]audit.Finding, error) { return nil, errors.New("damaged") }
	lines, err := news(t, n, notify.Options{})
	require.NoError(t, err)
	assert.Equal(t, []string{"failing_check ledger no_address"}, lines)
}

func mailArrivesOnce(t *testing.T, reader *report.Reader) {
	office := newPostOffice(t)
	n := newNotifier(t, reader, notify.Config{SMTPURL: office.url}, `{admins: [ops@example.org], rules: [
		{rule: idle_gpus, quiet: 1d},
		{rule: low_cpu_efficiency, except: [Cy, Eve, Old, ghost],
			template: "{{(index .Jobs 0).Name}}\nSee {{.Link}}"}]}`)
	_, err := n.Pass(t.Context(), notify.Options{Write: true})
	require.NoError(t, err)
	require.Empty(t, office.collect(), "nothing is sent unasked")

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
		"87.5 of 100 measured GPU-hours went unused (87.5%)", `Job 1 on c, named "` + spelledOut, "What to do: ",
		"https://sluice.example.org/job?cluster=c&job=1",
	} {
		assert.Contains(t, usual.body, part)
	}
	assert.Equal(t, spelledOut, custom.subject)
	assert.Empty(t, custom.header.Get("Bcc"))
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

const onlyAda = "{rules: [{rule: idle_gpus, except: [Cy, Eve, Old, ghost]}]}"

// impatience is how long the tests wait for a server that hangs.
const impatience = 2 * time.Second

func hanging(t *testing.T) func() error {
	return func() error {
		<-t.Context().Done()
		return errors.New("too late")
	}
}

func refusing(code int) func() error {
	return func() error { return &smtp.SMTPError{Code: code, Message: "not now"} }
}

func aServerThatFailsAtFirst(t *testing.T, reader *report.Reader) {
	for name, fault := range map[string]struct {
		step    string
		does    func() error
		times   int
		outlast bool
	}{
		"hangs as it greets": {"hello", hanging(t), 1, false}, "hangs at the sender": {"mail", hanging(t), 1, false},
		"greylists": {"rcpt", refusing(451), 2, false}, "is full for a whole pass": {"data", refusing(452), 3, true},
		"refuses for good": {"rcpt", refusing(550), 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			office := newPostOffice(t)
			office.failAt(fault.step, fault.times, fault.does)
			n := newNotifier(t, reader, notify.Config{SMTPURL: office.url, Timeout: impatience}, onlyAda)
			if fault.outlast {
				lines, err := news(t, n, send)
				require.ErrorContains(t, err, "not now")
				require.Equal(t, []string{"idle_gpus Ada failed"}, lines)
			}
			for _, want := range [][]string{{"idle_gpus Ada sent"}, nil} {
				lines, err := news(t, n, send)
				require.NoError(t, err)
				require.Equal(t, want, lines)
			}
			assert.Len(t, office.collect()["ada"], 1)
		})
	}
}

func aServerThatNeverConfirms(t *testing.T, reader *report.Reader) {
	office := newPostOffice(t)
	office.failAt("stored", 1, hanging(t))
	n := newNotifier(t, reader, notify.Config{SMTPURL: office.url, Timeout: impatience},
		"{rules: [{rule: idle_gpus, except: [Cy, Eve, Old, ghost]}, {rule: monthly_statement}]}")
	lines, err := news(t, n, send)
	require.ErrorContains(t, err, "may have arrived")
	assert.Equal(t, []string{"idle_gpus Ada unconfirmed", "monthly_statement Prof failed"}, lines)
	lines, err = news(t, n, send)
	require.NoError(t, err)
	assert.Equal(t, []string{"monthly_statement Prof sent"}, lines)
	assert.Len(t, office.collect()["ada"], 1)

	lines, err = news(t, n, notify.Options{Send: true, Resend: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"idle_gpus Ada sent"}, lines)
}

func theWebhook(t *testing.T, reader *report.Reader) {
	posts, statuses := make(chan string, 10), make(chan int, 10)
	statuses <- http.StatusServiceUnavailable
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var post struct{ Text string }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&post))
		if len(statuses) > 0 {
			w.WriteHeader(<-statuses)
			return
		}
		posts <- post.Text
	}))
	n := newNotifier(t, reader, notify.Config{WebhookURL: chat.URL + "/secret"},
		"{rules: [{rule: failing_scrape}, {rule: idle_gpus}]}")
	for range 2 {
		_, err := n.Pass(t.Context(), send)
		require.NoError(t, err)
	}
	require.Len(t, posts, 2)
	fault, digest := <-posts, <-posts
	assert.Contains(t, fault, `\r\n&lt;!channel&gt;'''`)
	assert.Equal(t, 2, strings.Count(fault, "```"))
	assert.Contains(t, digest, "[no_mail_server] idle_gpus, Ada: ")

	chat.Close()
	n.Now = now.Add(48 * time.Hour)
	_, err := n.Pass(t.Context(), send)
	require.ErrorContains(t, err, "connection refused")
	assert.NotContains(t, err.Error(), "secret")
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
		{SMTPURL: "smtp://u:secret%@x"},
	} {
		config.Timeout = time.Second
		_, err := config.Open("hpc@example.org")
		require.Error(t, err)
		assert.NotContains(t, err.Error(), "secret")
	}
}
