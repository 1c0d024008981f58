package notify

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"time"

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

func newMailer(address, from string, timeout time.Duration) (channel, error) {
	server, err := url.Parse(address)
	if err != nil || smtpPorts[server.Scheme] == "" || server.Hostname() == "" {
		// The cause would quote the password.
		return nil, errors.New("write smtp://host:port, or smtps://host:port for TLS from the first byte")
	}
	port, _ := strconv.Atoi(cmp.Or(server.Port(), smtpPorts[server.Scheme])) // url.Parse lets only digits pass
	m := &mailer{host: server.Hostname(), from: from, timeout: timeout, dial: new(net.Dialer).DialContext}
	policy := mail.TLSMandatory
	if server.Scheme == "smtps" {
		m.dial, policy = new(tls.Dialer).DialContext, mail.NoTLS // no STARTTLS inside TLS
	} else if isLoopback(m.host) {
		policy = mail.NoTLS
	}
	m.options = []mail.Option{
		mail.WithTLSPolicy(policy), mail.WithPort(port), mail.WithTimeout(timeout), mail.WithoutNoop(),
	}
	if password, _ := server.User.Password(); server.User != nil {
		m.options = append(m.options, mail.WithUsername(server.User.Username()), mail.WithPassword(password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlain, mail.SMTPAuthLogin))
	}
	_, err = mail.NewClient(m.host, m.options...)
	return m, err
}

func (m *mailer) send(ctx context.Context, address string, message Message, claim func() error) error {
	letter := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if err := cmp.Or(letter.From(m.from), letter.To(address)); err != nil {
		return &refusal{error: err}
	}
	letter.Subject(message.Subject)
	letter.SetGenHeader("Auto-Submitted", "auto-generated") // which out-of-office replies respect
	letter.SetBodyString(mail.TypeTextPlain, message.Body)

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
		return fmt.Errorf("connecting to the mail server: %w", cmp.Or(ctx.Err(), err))
	}
	defer client.Close()
	if err := claim(); err != nil {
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
