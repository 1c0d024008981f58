package notify

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// digestItem is a notice to a person, and the place of its delivery in the pass's list.
type digestItem struct {
	notice
	place int
}

// deliverDigests tells each administrator of the people's notices that no digest of theirs has had yet. A notice that
// can reach nobody else counts as dealt with once all have had it.
func (p *pass) deliverDigests(ctx context.Context, items []digestItem, deliveries []Delivery) (digests []Delivery) {
	isNews := map[int]bool{}
	for _, to := range p.admins() {
		d := Delivery{Rule: "digest", To: to.address, State: Failed}
		seen, _, err := p.journal(to).read(ctx)
		var listed []Delivery
		added := entries{}
		for _, item := range items {
			if key := fmt.Sprintf("digest %q %q %q", item.key(), item.about, item.person); !p.isQuiet(seen[key]) {
				listed = append(listed, deliveries[item.place])
				added[key], isNews[item.place] = p.newEntry(item.notice), true
			}
		}
		if listed == nil {
			continue
		}
		content := p.digest(listed)
		if d.Summary, d.Err = content.Summary, err; err == nil {
			p.deliver(ctx, &d, to, seen, added, func() (Message, error) {
				return render(p.Settings.DigestTemplate, content)
			})
		}
		digests = append(digests, d)
	}
	for _, item := range items {
		if d := &deliveries[item.place]; d.State == NoAddress && p.admins() != nil {
			d.Earlier = !isNews[item.place]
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
		Rule: "digest", Subject: "Sluice's digest: " + table.Counted(len(listed), "notice"), Link: p.link("users", nil),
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
		table.Counted(len(listed), "notice"), unreached)
	return content
}
