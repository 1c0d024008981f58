package report

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// Reply is a report's answer with all that its reader must be told. A server sends it as it is.
type Reply struct {
	// From and To are the period that was taken. They are zero if the report has none.
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Zone names that of the times in Rows. It is empty for a report that takes no zone.
	Zone  string   `json:"zone"`
	Notes []string `json:"notes"`
	// BriefNotes say the same in fewer lines, for a terminal.
	BriefNotes []string `json:"brief_notes"`
	// Scoped says that the rows cover only the runs that the viewer may see.
	Scoped bool         `json:"scoped"`
	Rows   *table.Table `json:"-"`
}

// Replier answers reports for one viewer, from the ledger or from a server.
type Replier func(ctx context.Context, report *Report, values url.Values) (Reply, error)

// Ask returns only a reply's rows.
func (replier Replier) Ask(ctx context.Context, report *Report, values url.Values) (*table.Table, error) {
	reply, err := replier(ctx, report, values)
	return reply.Rows, err
}

// ReplyTo returns the Replier for a viewer of this reader.
func (r *Reader) ReplyTo(viewer Viewer) Replier {
	return func(ctx context.Context, report *Report, values url.Values) (Reply, error) {
		question, err := r.Prepare(ctx, report, values, viewer)
		if err != nil {
			return Reply{}, err
		}
		return r.Reply(ctx, question)
	}
}

// Reply is Answer for a person's own question. The notes name each value of a filter that matches nothing.
func (r *Reader) Reply(ctx context.Context, question *Question) (Reply, error) {
	reply := Reply{From: question.From, To: question.To, Notes: question.Notes}
	reply.Scoped = question.report.Audience == Scoped && !question.viewer.Everything
	if _, takesZone := question.report.Parameter("timezone"); takesZone {
		reply.Zone = question.Zone.String()
	}
	var err error
	if reply.Rows, err = r.Answer(ctx, question); err != nil {
		return reply, err
	}
	empty, err := reply.Rows.IsEmpty()
	if err != nil {
		return reply, err
	}
	q := newRequest(r, Find(question.report.Name), question.given, question.viewer)
	doubtful := q.lenientFilters()
	if empty {
		doubtful = slices.Sorted(maps.Keys(q.values))
	}
	unmatched, err := q.unmatched(ctx, doubtful)
	for _, u := range unmatched {
		reply.Notes = appendNew(slices.Clip(reply.Notes), u.String())
	}
	reply.BriefNotes = question.brief(reply.Notes)
	return reply, err
}
