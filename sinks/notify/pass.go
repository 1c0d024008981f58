package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// State is how far a message has come.
type State string

// The states.
const (
	Due     State = "due"
	Sending State = "sending"
	Sent    State = "sent"
	// Failed messages stay due.
	Failed State = "failed"
	// Unconfirmed messages were handed over whole, but the server never answered. They may have arrived.
	Unconfirmed State = "unconfirmed"
	// These two reach only the administrators' digest.
	NoAddress    State = "no_address"
	NoMailServer State = "no_mail_server"
)

// Delivery is one message to one recipient.
type Delivery struct {
	Rule, About, To, Summary string
	State                    State
	// Earlier says that an earlier pass, or another process, set the state.
	// SentAt is zero for a message that was never handed over.
	Earlier bool
	SentAt  time.Time
	Err     error
	// Message is set where the pass wrote it.
	Message Message
}

// Options say what a pass does with the messages that are due.
type Options struct {
	// Write only writes them, and Send sends them too.
	Write, Send bool
	// Resend counts the unconfirmed ones as due.
	Resend bool
}

// pass goes once through the notices.
type pass struct {
	*Notifier
	Options
	// unreachable has the failure of each channel whose server did not answer. The pass does not try it again.
	unreachable map[channel]error
}

// recipient is where messages go.
type recipient struct {
	// name keys the journal. A person's is not their address, so that a new address repeats nothing.
	name, address string
	channel       channel
}

// Pass finds the notices, and returns what became of each message. Its error joins all that went wrong.
func (n *Notifier) Pass(ctx context.Context, options Options) ([]Delivery, error) {
	notices, failures := n.find(ctx)
	p := &pass{Notifier: n, Options: options, unreachable: map[channel]error{}}
	var deliveries []Delivery
	var digest []digestItem
	for _, found := range notices {
		recipients := p.admins()
		if !found.toAdmins || recipients == nil {
			recipients = []recipient{{"person " + found.person, n.Emails[found.person], n.Channels.mail}}
		}
		for _, to := range recipients {
			if !found.toAdmins {
				digest = append(digest, digestItem{found, len(deliveries)})
			}
			deliveries = append(deliveries, p.deliverNotice(ctx, to, found))
		}
	}
	deliveries = append(deliveries, p.deliverDigests(ctx, digest, deliveries)...)
	for _, d := range deliveries {
		if d.Err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s to %s: %w", d.Rule, d.To, d.Err))
		}
	}
	return deliveries, failures
}

func (p *pass) admins() (recipients []recipient) {
	for _, address := range p.Settings.Admins {
		recipients = append(recipients, recipient{"admin " + address, address, p.Channels.mail})
	}
	if p.Channels.webhook != nil {
		recipients = append(recipients, recipient{"webhook", "webhook", p.Channels.webhook})
	}
	return recipients
}

func (p *pass) journal(of recipient) journal { return journal{p.Store, of.name, p.Now} }

// isQuiet reports whether the journal's entry for a notice keeps it from being sent. The zero entry does not.
func (p *pass) isQuiet(e entry) bool { return e.State != "" && (e.State != Unconfirmed || !p.Resend) }

func (p *pass) newEntry(found notice) entry {
	return entry{Sending, time.Now().Unix(), p.Now.Add(found.rule.Quiet.Duration()).Unix()}
}

func (p *pass) deliverNotice(ctx context.Context, to recipient, found notice) Delivery {
	d := Delivery{Rule: found.rule.Rule, About: found.about, To: to.address, Summary: found.content.Summary}
	seen, _, err := p.journal(to).read(ctx)
	switch e := seen[found.key()]; {
	case err != nil:
		d.State, d.Err = Failed, err
	case p.isQuiet(e):
		d.State, d.Earlier, d.SentAt = e.State, true, time.Unix(e.At, 0).In(p.Now.Location())
	default:
		p.deliver(ctx, &d, to, seen, entries{found.key(): p.newEntry(found)}, func() (Message, error) {
			if found.complete != nil {
				if err := found.complete(ctx, &found.content); err != nil {
					return Message{}, err
				}
			}
			return render(found.rule.Template, found.content)
		})
	}
	return d
}

// deliver lists, writes or sends a message that is due, as the options say. seen is the recipient's journal as it was
// read, and added is what sending the message puts there.
func (p *pass) deliver(
	ctx context.Context, d *Delivery, to recipient, seen, added entries, write func() (Message, error),
) {
	switch d.State = Due; {
	case to.address == "":
		d.State = NoAddress
	case p.Send && to.channel == nil:
		d.State = NoMailServer
	}
	if sends := p.Send && d.State == Due; sends || p.Write && !p.Send {
		if d.Message, d.Err = write(); d.Err != nil {
			d.State = Failed
		} else if sends {
			d.State, d.Err = p.send(ctx, to, d.Message, seen, added)
		}
	}
	d.Earlier = d.State == Sending // another process took it first
	if d.State == Sent || d.State == Unconfirmed {
		d.SentAt = p.Now
	}
}

// Table lays deliveries out as rows.
func Table(deliveries []Delivery) *table.Table {
	var rows [][]table.Cell
	for _, d := range deliveries {
		rows = append(rows, []table.Cell{
			table.Text(d.Rule), table.Text(d.About), table.Text(d.To), table.Text(string(d.State)),
			table.Time(d.SentAt.Truncate(time.Second)), table.Text(d.Summary),
		})
	}
	return table.Of([]string{"rule", "about", "to", "state", "sent_at", "summary"}, rows)
}
