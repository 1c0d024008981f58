package notify_test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/wneessen/go-mail"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/notify"
)

// oneNotice gives Ada one message, and needs no query.
const oneNotice = "{admins: [ada@example.org], rules: [{rule: failing_scrape}]}"

// requireSentOnce makes two passes, of which only the first sends the message.
func requireSentOnce(t *testing.T, n *notify.Notifier, office *postOffice) letter {
	for _, want := range [][]string{{"failing_scrape scrape sent"}, nil} {
		lines, err := news(t, n, send)
		require.NoError(t, err)
		require.Equal(t, want, lines)
	}
	letters := office.collect()["ada"]
	require.Len(t, letters, 1)
	return letters[0]
}

func requireFailure(t *testing.T, n *notify.Notifier, office *postOffice, cause string) {
	lines, err := news(t, n, send)
	require.ErrorContains(t, err, cause)
	assert.NotContains(t, err.Error(), "guess", "a password is never quoted")
	require.Equal(t, []string{"failing_scrape scrape failed"}, lines)
	require.Empty(t, office.collect())
}

func aServerThatRefusesAtFirst(t *testing.T, s *stores) {
	for name, refusal := range map[string]struct {
		step        string
		code, times int
		failsAPass  bool
	}{
		"it greylists": {"rcpt", 451, 2, false}, "it is full for a whole pass": {"data", 452, 3, true},
		"its refusal is final": {"rcpt", 550, 1, true},
	} {
		t.Run(name, func(t *testing.T) {
			office := newPostOffice(t, nil, false)
			office.failAt(refusal.step, refusal.times, func(*smtp.Conn) error {
				return &smtp.SMTPError{Code: refusal.code, Message: "not now"}
			})
			n := s.notifier(t, notify.Config{SMTPURL: "smtp://" + office.address}, oneNotice)
			if refusal.failsAPass {
				requireFailure(t, n, office, "not now")
			}
			requireSentOnce(t, n, office)
		})
	}
}

// The first pass can only time out, however slow the machine is. The second has all the time that it needs.
func aServerThatHangsAtFirst(t *testing.T, s *stores) {
	for _, step := range []string{"hello", "mail"} {
		t.Run(step, func(t *testing.T) {
			hanging, working := newPostOffice(t, nil, false), newPostOffice(t, nil, false)
			hanging.failAt(step, 10, func(*smtp.Conn) error {
				<-t.Context().Done()
				return errors.New("too late")
			})
			impatient := notify.Config{SMTPURL: "smtp://" + hanging.address, Timeout: 100 * time.Millisecond}
			requireFailure(t, s.notifier(t, impatient, oneNotice), hanging, "failing_scrape to ada@example.org")
			requireSentOnce(t, s.notifier(t, notify.Config{SMTPURL: "smtp://" + working.address}, oneNotice), working)
		})
	}
}

func aServerThatNeverConfirms(t *testing.T, s *stores) {
	office := newPostOffice(t, nil, false)
	office.failAt("stored", 1, func(conn *smtp.Conn) error { return conn.Conn().Close() })
	n := s.notifier(t, notify.Config{SMTPURL: "smtp://" + office.address},
		"{admins: [ada@example.org], rules: [{rule: failing_scrape}, {rule: failing_check}]}")
	lines, err := news(t, n, send)
	require.ErrorContains(t, err, "may have arrived")
	assert.Equal(t, []string{"failing_scrape scrape unconfirmed", "failing_check gap failed"}, lines)
	lines, err = news(t, n, send)
	require.NoError(t, err)
	assert.Equal(t, []string{"failing_check gap sent"}, lines)
	assert.Len(t, office.collect()["ada"], 2)

	lines, err = news(t, n, notify.Options{Send: true, Resend: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"failing_scrape scrape sent"}, lines)
}

func mailGoesOverTLSWithALogin(t *testing.T, s *stores) {
	certFile, keyFile := fixture.Certificate(t)
	certificate, err := tls.LoadX509KeyPair(certFile, keyFile)
	require.NoError(t, err)
	security := &tls.Config{Certificates: []tls.Certificate{certificate}}
	notifier := func(t *testing.T, scheme, address, password, caFile string) *notify.Notifier {
		server := url.URL{Scheme: scheme, Host: address, User: url.UserPassword("hpc@example.org", password)}
		return s.notifier(t, notify.Config{SMTPURL: server.String(), SMTPCAFile: caFile}, oneNotice)
	}
	for _, scheme := range []string{"smtp", "smtps"} {
		t.Run(scheme, func(t *testing.T) {
			office := newPostOffice(t, security, scheme == "smtps")
			requireFailure(t, notifier(t, scheme, office.address, "guess", certFile), office, "535")
			assert.Equal(t, 1, office.loginsTried(), "a wrong password is not tried again")
			arrived := requireSentOnce(t, notifier(t, scheme, office.address, password, certFile), office)
			assert.True(t, arrived.encrypted)
			assert.Equal(t, "hpc@example.org", arrived.login)
		})
	}
	t.Run("the password goes to no server that cannot prove who it is", func(t *testing.T) {
		plain, untrusted := newPostOffice(t, nil, false), newPostOffice(t, security, true)
		requireFailure(t, notifier(t, "smtp", plain.address, password, certFile), plain, "does not support STARTTLS")
		requireFailure(t, notifier(t, "smtps", untrusted.address, password, ""), untrusted, "certificate")
		// The certificate is for 127.0.0.1, and not for its name.
		starting := newPostOffice(t, security, false)
		byName := strings.Replace(starting.address, "127.0.0.1", "localhost", 1)
		requireFailure(t, notifier(t, "smtp", byName, password, certFile), starting, "certificate")
		assert.Zero(t, plain.loginsTried()+untrusted.loginsTried()+starting.loginsTried())
	})
}

func theWebhook(t *testing.T, s *stores) {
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
	n := s.notifier(t, notify.Config{WebhookURL: chat.URL + "/secret"},
		"{rules: [{rule: failing_scrape}, {rule: idle_gpus}]}")
	for range 2 {
		_, err := n.Pass(t.Context(), send)
		require.NoError(t, err)
	}
	require.Len(t, posts, 2)
	fault, digest := <-posts, <-posts
	assert.Contains(t, fault, `\r\n&lt;!channel&gt;'''`)
	assert.Contains(t, fault, "What to do: A;\nor b\n", "a remedy keeps its lines")
	assert.Equal(t, 2, strings.Count(fault, "```"))
	assert.Contains(t, digest, "[no_mail_server] idle_gpus, Ada: ")

	chat.Close()
	n.Now = now.Add(48 * time.Hour)
	_, err := n.Pass(t.Context(), send)
	require.ErrorContains(t, err, "connection refused")
	assert.NotContains(t, err.Error(), "secret")
}

func TestOnlyThisMachineGetsMailWithoutTLS(t *testing.T) {
	for host, policy := range map[string]mail.TLSPolicy{
		"mail.example.org:587": mail.TLSMandatory, "localhost.example.org": mail.TLSMandatory,
		"192.0.2.1": mail.TLSMandatory, "localhost": mail.NoTLS, "[::1]:25": mail.NoTLS,
	} {
		assert.Equal(t, policy, notify.StartTLSPolicy(&url.URL{Scheme: "smtp", Host: host}, ""), host)
	}
}
