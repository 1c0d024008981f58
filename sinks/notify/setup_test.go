package notify_test

import (
	"context"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sinks/report"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const hour, day = 3600, 86400

// now is the middle of a month.
var now = time.Date(2025, time.March, 15, 12, 0, 0, 0, time.UTC)

// forgery is a job's name that tries to add a header, end the mail and call a whole chat.
const forgery = "x\r\nBcc: eve@example.org\r\n.\r\n<!channel>```"

// newLedger has runs that each held a GPU for 100 hours. Bob used his, Dee's was not measured, and the others left
// theirs idle. Ada also ran a job in February, Eve's login had another owner before her, and ghost is nobody's.
func newLedger(t *testing.T) *report.Reader {
	p := testbed.NewPipeline(t)
	id := uint64(0)
	job := func(user, name string, daysAgo int64, use *float32) *schemas.Job {
		start := now.Unix() - daysAgo*day
		id++
		j := &schemas.Job{
			Format: schemas.Format_FORMAT_SLURM_TEXT, JobId: id, Name: name, User: user, Account: "lab",
			State: "COMPLETED", Submit: start, Eligible: start, Start: start, End: start + 100*hour,
			Elapsed:   100 * hour,
			Allocated: "cpu=20,gres/gpu=1,mem=204800,node=1",
		}
		if use != nil {
			j.CpuSeconds = new(float64(*use) * 20 * 100 * hour)
			j.Consumption = &schemas.Consumption{
				MemoryBytes: uint64(*use * (200 << 30)), Jobstats: &schemas.Jobstats{Gpu: use},
			}
		}
		return j
	}
	idle, busy := new(float32(0.125)), new(float32(0.75))
	p.Publish("c", job("ada", forgery, 5, idle), job("bob", "bobs", 5, busy), job("cy", "cys", 5, idle),
		job("dee", "dees", 5, nil), job("ghost", "ghosts", 5, idle), job("ada", "february", 30, busy),
		job("eve", "before the handover", 12, idle), job("eve", "after the handover", 5, idle))
	handover := now.Unix() - 6*day
	_, err := p.Streams.PublishSite(t.Context(), &schemas.SiteEvent{
		People: &schemas.People{Memberships: []*schemas.Membership{
			{Login: "ada", Person: "Ada", Supervisor: "Prof"}, {Login: "bob", Person: "Bob", Supervisor: "Other"},
			{Login: "cy", Person: "Cy"}, {Login: "dee", Person: "Dee"},
			{Login: "eve", Person: "Old", To: handover}, {Login: "eve", Person: "Eve", From: handover},
		}},
		Awards: &schemas.Awards{Awards: []*schemas.Award{
			{Name: "lab", Start: now.Unix() - 30*day, End: now.Unix() + 300*day, Resource: "gpu", Years: 0.1},
			{Name: "lab", Start: now.Unix() - 30*day, End: now.Unix() + 300*day, Resource: "cpu", Years: 1000},
			{Name: "lab", Cluster: "c", Start: now.Unix() - 300*day, End: now.Unix() + 300*day,
				Resource: "gpu", Years: 0.2},
		}},
	})
	require.NoError(t, err)
	p.CatchUp()
	return report.New(p.Ledger.Conn())
}

// newNotifier has sent nothing yet. settings are the section notices of a site file.
func newNotifier(t *testing.T, reader *report.Reader, config notify.Config, settings string) *notify.Notifier {
	siteFile, err := site.ReadSite(strings.NewReader("notices: " + settings))
	require.NoError(t, err)
	siteFile.Notices.URL = "https://sluice.example.org"
	if config.Timeout == 0 {
		config.Timeout = time.Minute
	}
	channels, err := config.Open("hpc@example.org")
	require.NoError(t, err)
	streams := testbed.Streams(t, testbed.NATS(t))
	_, err = streams.Ensure(t.Context())
	require.NoError(t, err)
	emails := map[string]string{}
	for _, person := range []string{"Ada", "Bob", "Dee", "Eve", "Prof"} {
		emails[person] = strings.ToLower(person) + "@example.org"
	}
	return &notify.Notifier{
		Settings: siteFile.Notices, Channels: channels, Store: streams, Reader: reader, Emails: emails, Now: now,
		Check: func(_ context.Context, skip ...string) ([]audit.Finding, error) {
			return slices.DeleteFunc([]audit.Finding{
				{Check: "scrape", Cluster: "c", Fault: true, Cause: "it said " + forgery, Remedy: "start it"},
				{Check: "gap", Cluster: "c", Fault: true, Cause: "Monday"},
				{Check: "gap", Cluster: "c", Fault: true, Cause: "Tuesday"},
				{Check: "rejects", Cause: "no fault"},
			}, func(f audit.Finding) bool { return slices.Contains(skip, f.Check) }), nil
		},
	}
}

// letter is a mail as its reader sees it.
type letter struct {
	to, subject, body string
	header            mail.Header
}

// postOffice is an SMTP server on loopback.
type postOffice struct {
	url string

	mutex   sync.Mutex
	letters []letter
	// faults are what the server does at its next steps of these names, in place of going on.
	faults map[string][]func() error
}

func newPostOffice(t *testing.T) *postOffice {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &postOffice{url: "smtp://" + listener.Addr().String(), faults: map[string][]func() error{}}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &session{office: p}, p.fault("hello")
	}))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = listener.Close() })
	return p
}

func (p *postOffice) failAt(step string, times int, fault func() error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults[step] = slices.Repeat([]func() error{fault}, times)
}

func (p *postOffice) fault(step string) error {
	p.mutex.Lock()
	next := func() error { return nil }
	if faults := p.faults[step]; len(faults) > 0 {
		next, p.faults[step] = faults[0], faults[1:]
	}
	p.mutex.Unlock()
	return next()
}

// collect returns the letters that have come since it was last called, by their recipient.
func (p *postOffice) collect() map[string][]letter {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	byRecipient := map[string][]letter{}
	for _, l := range p.letters {
		name, _, _ := strings.Cut(l.to, "@")
		byRecipient[name] = append(byRecipient[name], l)
	}
	p.letters = nil
	return byRecipient
}

type session struct {
	office *postOffice
	to     []string
}

func (s *session) Reset()                               { s.to = nil }
func (s *session) Logout() error                        { return nil }
func (s *session) Mail(string, *smtp.MailOptions) error { return s.office.fault("mail") }

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return s.office.fault("rcpt")
}

func (s *session) Data(r io.Reader) error {
	message, err := mail.ReadMessage(r)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(message.Body))
	if err != nil {
		return err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	if err != nil {
		return err
	}
	if err := s.office.fault("data"); err != nil {
		return err
	}
	s.office.mutex.Lock()
	for _, to := range s.to {
		s.office.letters = append(s.office.letters, letter{to, subject, string(body), message.Header})
	}
	s.office.mutex.Unlock()
	return s.office.fault("stored")
}
