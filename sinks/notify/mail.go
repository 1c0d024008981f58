package notify

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"net/url"
	"os"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/wneessen/go-mail"
)

// mailer sends each message over a connection of its own.
type mailer struct {
	host, from string
	timeout    time.Duration
	options    []mail.Option
	dial       mail.DialContextFunc
}

var smtpPorts = map[string]string{"smtp": "25", "smtps": "465"}

func newMailer(config Config, from string) (channel, error) {
	server, err := url.Parse(config.SMTPURL)
	if err != nil || smtpPorts[server.Scheme] == "" || server.Hostname() == "" {
		// The cause would quote the password.
		return nil, errors.New("SLUICE_SMTP_URL: write smtp://host:port, or smtps://host:port for TLS from the " +
			"first byte; percent-encode any of @ : / ? # % in a password")
	}
	port, _ := strconv.Atoi(cmp.Or(server.Port(), smtpPorts[server.Scheme])) // url.Parse lets only digits pass
	m := &mailer{host: server.Hostname(), from: from, timeout: config.Timeout, dial: new(net.Dialer).DialContext}
	security := &tls.Config{ServerName: m.host}
	if security.RootCAs, err = readRoots(config.SMTPCAFile); err != nil {
		return nil, fmt.Errorf("SLUICE_SMTP_CA_FILE: %w", err)
	}
	if server.Scheme == "smtps" {
		m.dial = (&tls.Dialer{Config: security}).DialContext
	}
	m.options = []mail.Option{
		mail.WithTLSPolicy(startTLSPolicy(server, config.SMTPCAFile)), mail.WithTLSConfig(security),
		mail.WithPort(port), mail.WithTimeout(m.timeout), mail.WithoutNoop(),
	}
	if password, _ := server.User.Password(); server.User != nil {
		m.options = append(m.options, mail.WithUsername(server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	if _, err := mail.NewClient(m.host, m.options...); err != nil {
		return nil, fmt.Errorf("SLUICE_SMTP_URL: %w", err)
	}
	return m, nil
}

// startTLSPolicy requires STARTTLS, unless the connection has TLS from its first byte, or the server is on this machine
// and the site has given no certificate to check it by.
func startTLSPolicy(server *url.URL, caFile string) mail.TLSPolicy {
	if server.Scheme == "smtps" || isLoopback(server.Hostname()) && caFile == "" {
		return mail.NoTLS
	}
	return mail.TLSMandatory
}

// readRoots returns the certificates of a PEM file. Without a file it returns nil, which stands for the system's.
func readRoots(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	pem, err := os.ReadFile(path)
	roots := x509.NewCertPool()
	if err == nil && !roots.AppendCertsFromPEM(pem) {
		err = fmt.Errorf("%s holds no certificate", path)
	}
	return roots, err
}

func (m *mailer) send(ctx context.Context, address string, message Message, record func() error) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := cmp.Or(letter.From(m.from), letter.To(address)); err != nil {
		return &refusal{error: err}
	}
	letter.Subject(message.Subject)
	letter.SetGenHeader("Auto-Submitted", "auto-generated") // which out-of-office replies respect
	letter.SetBodyString(mail.TypeTextPlain, message.Body)
	for _, file := range message.Files {
		letter.AttachReadSeeker(file.Name, bytes.NewReader(file.Content))
	}

	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	// The library heeds the context only while it dials, and leaves the connection open after a failure.
	dial := func(dialing context.Context, network, address string) (net.Conn, error) {
		conn, err := m.dial(dialing, network, address)
		if err == nil {
			context.AfterFunc(ctx, func() { _ = conn.Close() })
		}
		return conn, err
	}
	client, err := mail.NewClient(m.host, append([]mail.Option{mail.WithDialContextFunc(dial)}, m.options...)...)
	if err != nil {
		return err
	}
	if err := client.DialWithContext(ctx); err != nil {
		err = fmt.Errorf("connecting to the mail server: %w", cmp.Or(ctx.Err(), err))
		if answer, ok := errors.AsType[*textproto.Error](err); ok && answer.Code >= 500 {
			return backoff.Permanent(err) // trying a wrong password again could lock the account
		}
		return err
	}
	defer client.Close()
	if err := record(); err != nil {
		return err
	}
	err = client.Send(letter)
	failure, _ := errors.AsType[*mail.SendError](err)
	switch {
	case letter.IsDelivered():
		return nil // whatever the server did afterwards
	case failure != nil && failure.ErrorCode() != 0:
		return &refusal{err, failure.IsTemp()}
	case failure != nil && failure.Reason == mail.ErrSMTPDataClose:
		return errUnconfirmed
	}
	return err
}
