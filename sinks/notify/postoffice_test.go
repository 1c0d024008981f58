package notify_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
	"github.com/stretchr/testify/require"
	"github.com/wneessen/go-mail"
)

// letter is a mail as its reader sees it.
type letter struct {
	to, subject, body string
	// raw is the mail as it came, and attachments has each one's content by its name.
	raw         string
	attachments map[string]string
	// login is empty if the sender gave none.
	login     string
	encrypted bool
}

// postOffice is an SMTP server on loopback.
type postOffice struct {
	address string

	mutex   sync.Mutex
	letters []letter
	// faults are what the server does at its next steps of these names, in place of going on.
	faults map[string][]fault
	logins int
}

type fault func(*smtp.Conn) error

// password is that of every login. It has characters that a URL must encode.
const password = "p@ss/w:rd"

// newPostOffice offers STARTTLS if it has a certificate or, with implicitTLS, speaks TLS from the first byte. It takes
// a password only over TLS.
func newPostOffice(t *testing.T, security *tls.Config, implicitTLS bool) *postOffice {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	p := &postOffice{address: listener.Addr().String(), faults: map[string][]fault{}}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) {
		s := &session{office: p, conn: conn}
		return s, s.step("hello")
	}))
	server.TLSConfig, server.ErrorLog = security, quietLog{}
	if implicitTLS {
		listener = tls.NewListener(listener, security)
	}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = listener.Close() })
	return p
}

// quietLog drops the server's complaints about the connections that the tests break.
type quietLog struct{}

func (quietLog) Printf(string, ...any) {}
func (quietLog) Println(...any)        {}

func (p *postOffice) failAt(step string, times int, does fault) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.faults[step] = slices.Repeat([]fault{does}, times)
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

func (p *postOffice) loginsTried() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.logins
}

type session struct {
	office *postOffice
	conn   *smtp.Conn
	login  string
	to     []string
}

func (s *session) step(name string) error {
	s.office.mutex.Lock()
	next := func(*smtp.Conn) error { return nil }
	if faults := s.office.faults[name]; len(faults) > 0 {
		next, s.office.faults[name] = faults[0], faults[1:]
	}
	s.office.mutex.Unlock()
	return next(s.conn)
}

func (s *session) Reset()                               { s.to = nil }
func (s *session) Logout() error                        { return nil }
func (s *session) Mail(string, *smtp.MailOptions) error { return s.step("mail") }
func (s *session) AuthMechanisms() []string             { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, login, given string) error {
		s.office.mutex.Lock()
		defer s.office.mutex.Unlock()
		if s.office.logins++; given != password {
			return smtp.ErrAuthFailed
		}
		s.login = login
		return nil
	}), nil
}

func (s *session) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.to = append(s.to, to)
	return s.step("rcpt")
}

func (s *session) Data(r io.Reader) error {
	l, err := readLetter(r)
	if err != nil {
		return err
	}
	if err := s.step("data"); err != nil {
		return err
	}
	_, l.encrypted = s.conn.TLSConnectionState()
	s.office.mutex.Lock()
	for _, to := range s.to {
		l.to, l.login = to, s.login
		s.office.letters = append(s.office.letters, l)
	}
	s.office.mutex.Unlock()
	return s.step("stored")
}

func readLetter(r io.Reader) (letter, error) {
	raw, err := io.ReadAll(r)
	if err != nil {
		return letter{}, err
	}
	message, err := mail.EMLToMsgFromString(string(raw))
	if err != nil {
		return letter{}, err
	}
	body, err := message.GetParts()[0].GetContent()
	l := letter{
		subject: message.GetGenHeader(mail.HeaderSubject)[0], body: string(body), raw: string(raw),
		attachments: map[string]string{},
	}
	for _, file := range message.GetAttachments() {
		var content strings.Builder
		_, fileErr := file.Writer(&content)
		l.attachments[file.Name], err = content.String(), errors.Join(err, fileErr)
	}
	return l, err
}
