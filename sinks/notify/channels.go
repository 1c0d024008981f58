package notify

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// Config says how messages leave. The tags name its environment variables, less their prefix.
type Config struct {
	SMTPURL string `env:"SMTP_URL"`
	// SMTPCAFile holds the certificates that vouch for the mail server, in PEM. The default is the system's.
	SMTPCAFile string `env:"SMTP_CA_FILE"`
	WebhookURL string `env:"WEBHOOK_URL"`
	// Timeout is how long a server may take over one message.
	Timeout time.Duration `env:"NOTIFY_TIMEOUT, default=20s"`
}

// Channels are the ways in which messages can leave. Either may be missing.
type Channels struct{ mail, webhook channel }

// Open checks the addresses, and connects to nothing. from is the sender of mail.
func (c Config) Open(from string) (channels Channels, err error) {
	if c.Timeout <= 0 || c.Timeout > longestSend/2 {
		return channels, fmt.Errorf("SLUICE_NOTIFY_TIMEOUT must be above 0, and at most %s", longestSend/2)
	}
	if c.SMTPURL != "" {
		if channels.mail, err = newMailer(c, from); err != nil {
			return channels, err
		}
	}
	if c.WebhookURL != "" {
		if channels.webhook, err = newWebhook(c.WebhookURL, c.Timeout); err != nil {
			return channels, fmt.Errorf("SLUICE_WEBHOOK_URL: %w", err)
		}
	}
	return channels, nil
}

// CheckReady reports what must be set before anything can be sent.
func (c Channels) CheckReady(settings site.Notices) error {
	switch {
	case len(settings.Rules) == 0:
		return errors.New("there are no rules to send by: list them under notices in a site file, " +
			"and name that with --config")
	case c.mail == nil && c.webhook == nil:
		return errors.New("there is no way to send notices: set SLUICE_SMTP_URL or SLUICE_WEBHOOK_URL")
	case c.mail != nil && settings.From == "":
		return errors.New("mail needs a sender: set notices.from in the site file")
	}
	return nil
}

// channel hands messages to a server.
type channel interface {
	// send calls record just before it hands the message over, and stops if that fails. Its error is a *refusal if the
	// server said no to this message, and wraps errUnconfirmed if the message may have arrived.
	send(ctx context.Context, address string, message Message, record func() error) error
}

// refusal is a server's answer that it has not taken a message.
type refusal struct {
	error
	temporary bool
}

var errUnconfirmed = errors.New("the server got the whole message and gave no answer, so it may have arrived; " +
	"`sluice notify --send --resend` repeats it")

// isLoopback reports whether a host is this machine, so that what is sent to it needs no TLS.
func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
