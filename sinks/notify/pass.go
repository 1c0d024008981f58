package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/sinks/audit"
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

// Delivery is one message to one reader.
type Delivery struct {
	Rule, About, To, Summary string
	State                    State
	// Earlier says that the state is not this pass's doing. SentAt is zero for a message that was never handed over.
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
	// Resend takes the unconfirmed ones for due.
	Resend bool
}

// pass goes once through the notices.
type pass struct {
	*Notifier
	Options
	// silent has the failure of each channel whose server did not answer. The pass does not try it again.
	silent map[channel]error
}

// reader is where messages go.
type reader struct {
	// name keys the journal. A person's is not their address, so that a new address repeats nothing.
	name, address string
	channel       channel
}

// Pass finds the notices, and returns what became of each message. Its error joins all that went wrong.
func (n *Notifier) Pass(ctx context.Context, options Options) ([]Delivery, error) {
	notices, failures := n.find(ctx)
	p := &pass{Notifier: n, Options: options, silent: map[channel]error{}}
	var deliveries []Delivery
	var digest []digestEntry
	for _, found := range notices {
		readers := p.admins()
		if !found.toAdmins || readers == nil {
			readers = []reader{{"person " + found.person, n.Emails[found.person], n.Channels.mail}}
		}
		for _, to := range readers {
			if !found.toAdmins {
				digest = append(digest, digestEntry{found, len(deliveries)})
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

func (p *pass) admins() (readers []reader) {
	for _, address := range p.Settings.Admins {
		readers = append(readers, reader{"admin " + address, address, p.Channels.mail})
	}
	if p.Channels.webhook != nil {
		readers = append(readers, reader{"webhook", "webhook", p.Channels.webhook})
	}
	return readers
}

func (p *pass) journal(of reader) journal { return journal{p.Store, of.name, p.Now} }

// isQuiet reports whether a mark, which may be the zero one, holds its notice back.
func (p *pass) isQuiet(m mark) bool { return m.State != "" && (m.State != Unconfirmed || !p.Resend) }

func (p *pass) newMark(found notice) mark {
	return mark{Sending, time.Now().Unix(), p.Now.Add(found.rule.Quiet.Duration()).Unix()}
}

func (p *pass) deliverNotice(ctx context.Context, to reader, found notice) Delivery {
	d := Delivery{Rule: found.rule.Rule, About: found.about, To: to.address, Summary: found.content.Summary}
	seen, _, err := p.journal(to).read(ctx)
	switch m := seen[found.key()]; {
	case err != nil:
		d.State, d.Err = Failed, err
	case p.isQuiet(m):
		d.State, d.Earlier, d.SentAt = m.State, true, time.Unix(m.At, 0).In(p.Now.Location())
	default:
		p.deliver(ctx, &d, to, seen, marks{found.key(): p.newMark(found)}, func() (Message, error) {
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

// deliver takes a message that is due as far as the options say. seen are the reader's marks as they were read, and
// claims those that sending it adds.
func (p *pass) deliver(ctx context.Context, d *Delivery, to reader, seen, claims marks, write func() (Message, error)) {
	switch d.State = Due; {
	case to.address == "":
		d.State = NoAddress
	case p.Send && to.channel == nil:
		d.State = NoMailServer
	case p.Send || p.Write:
		if d.Message, d.Err = write(); d.Err != nil {
			d.State = Failed
		} else if p.Send {
			d.State, d.Err = p.send(ctx, to, d.Message, seen, claims)
		}
	}
	if d.Earlier = d.State == Sending; d.State == Sent || d.State == Unconfirmed {
		d.SentAt = p.Now
	}
}

// digestEntry is a notice to a person, and the place of its delivery in the pass's list.
type digestEntry struct {
	notice
	place int
}

// deliverDigests tells each administrator of the people's notices that no digest of theirs has had yet. A notice that
// can reach nobody else counts as dealt with once all have had it.
func (p *pass) deliverDigests(ctx context.Context, entries []digestEntry, of []Delivery) (digests []Delivery) {
	isNews := map[int]bool{}
	for _, to := range p.admins() {
		d := Delivery{Rule: "digest", To: to.address, State: Failed}
		seen, _, err := p.journal(to).read(ctx)
		var listed []Delivery
		claims := marks{}
		for _, entry := range entries {
			if key := fmt.Sprintf("digest %q %q %q", entry.key(), entry.about, entry.person); !p.isQuiet(seen[key]) {
				listed = append(listed, of[entry.place])
				claims[key], isNews[entry.place] = p.newMark(entry.notice), true
			}
		}
		if listed == nil {
			continue
		}
		content := p.digest(listed)
		if d.Summary, d.Err = content.Summary, err; err == nil {
			p.deliver(ctx, &d, to, seen, claims, func() (Message, error) {
				return render(p.Settings.DigestTemplate, content)
			})
		}
		digests = append(digests, d)
	}
	for _, entry := range entries {
		if d := &of[entry.place]; d.State == NoAddress && p.admins() != nil {
			d.Earlier = !isNews[entry.place]
		}
	}
	return digests
}

// digestOrder puts first the notices that need an administrator.
var digestOrder = []State{NoAddress, NoMailServer, Failed, Unconfirmed, Due, Sending, Sent}

func (p *pass) digest(listed []Delivery) Content {
	slices.SortStableFunc(listed, func(a, b Delivery) int {
		return cmp.Compare(slices.Index(digestOrder, a.State), slices.Index(digestOrder, b.State))
	})
	content := Content{
		Rule: "digest", Subject: "Sluice's digest: " + audit.Count(len(listed), "notice"), Link: p.link("users", nil),
	}
	unreached := 0
	for _, d := range listed {
		content.Details = append(content.Details, fmt.Sprintf("[%s] %s, %s: %s", d.State, d.Rule, d.About, d.Summary))
		if d.State == NoAddress {
			unreached++
			content.Advice = "Give those without an address one in the people list's email column."
		}
	}
	content.Summary = fmt.Sprintf("%s, %d of them for somebody without an address.",
		audit.Count(len(listed), "notice"), unreached)
	return content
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
