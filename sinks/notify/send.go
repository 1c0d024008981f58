package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// Config says how messages leave. The tags name its environment variables, less their prefix.
type Config struct {
	SMTPURL    string `env:"SMTP_URL"`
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
		if channels.mail, err = newMailer(c.SMTPURL, from, c.Timeout); err != nil {
			return channels, fmt.Errorf("SLUICE_SMTP_URL: %w", err)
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
	// send calls claim as late as it can, and hands nothing over unless that succeeds. Its error is a *refusal if the
	// server said no, and wraps errUnconfirmed if the message may have arrived.
	send(ctx context.Context, address string, message Message, claim func() error) error
}

// refusal is a server's answer that it has not taken a message.
type refusal struct {
	error
	temporary bool
}

var errUnconfirmed = errors.New("the server got the whole message and gave no answer, so it may have arrived; " +
	"`sluice notify --send --resend` repeats it")

// attempts is how often a pass tries one message. What still fails is due in the next pass.
const attempts = 3

// send hands a message over at most once. The journal has it before the server does, and loses it again only when it
// is certain not to have arrived. So neither a second process nor a restart can repeat it.
func (p *pass) send(ctx context.Context, to reader, message Message, seen, claims marks) (State, error) {
	if err := p.silent[to.channel]; err != nil {
		return Failed, fmt.Errorf("not tried, since the server failed before: %w", err)
	}
	state := Failed
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		state, err = p.attempt(ctx, to, message, seen, claims)
		if refused, ok := errors.AsType[*refusal](err); state != Failed || ok && !refused.temporary {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithMaxTries(attempts))
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		p.silent[to.channel] = err
	}
	return state, err
}

// settleTime is how long the journal gets to take an outcome, even while the process is stopping.
const settleTime = 30 * time.Second

func (p *pass) attempt(ctx context.Context, to reader, message Message, seen, claims marks) (State, error) {
	keys, claimed := slices.Collect(maps.Keys(claims)), false
	err := to.channel.send(ctx, to.address, message, func() error {
		err := p.journal(to).replace(ctx, keys, seen, claims)
		claimed = err == nil
		return err
	})
	state := Failed
	switch {
	case errors.Is(err, errTaken):
		return Sending, nil
	case !claimed:
		return Failed, err
	case err == nil:
		state = Sent
	case errors.Is(err, errUnconfirmed):
		state = Unconfirmed
	}
	outcome := seen
	if state != Failed {
		outcome = marks{}
		for key, m := range claims {
			m.State = state
			outcome[key] = m
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTime)
	defer cancel()
	if unsaved := p.journal(to).replace(ctx, keys, claims, outcome); unsaved != nil {
		return Unconfirmed, errors.Join(err, fmt.Errorf("recording that it is %s: %w", state, unsaved))
	}
	return state, err
}

// isLoopback reports whether a host is this machine, so that what is sent to it needs no TLS.
func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }
