package closing

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/dimensions"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// readers works out who may see each invoice of a closing. A supervisor sees their own. Any other invoice is seen by
// whoever may see every run behind it, so it tells nobody of a stranger's jobs.
type readers struct {
	book   *rates.Book
	people dimensions.People
	// soFar has no entry for a payer whose invoice rests on no run yet.
	soFar map[payer][]string
}

func newReaders(book *rates.Book) *readers {
	return &readers{book, dimensions.NewPeople(book), map[payer][]string{}}
}

// keepOnly drops from a payer's readers those who are not among some people.
func (r *readers) keepOnly(p payer, people []string) {
	kept, found := r.soFar[p]
	if !found {
		kept = slices.Compact(slices.Sorted(slices.Values(people)))
	}
	r.soFar[p] = slices.DeleteFunc(kept, func(name string) bool { return name == "" || !slices.Contains(people, name) })
}

// addRun keeps the run's owner and their supervisors.
func (r *readers) addRun(p payer, cluster string, record *schemas.ChargedRecord) {
	person, supervisors, _ := r.people.At(cluster, record.User, record.Start)
	r.keepOnly(p, append([]string{person}, supervisors...))
}

// addForgottenRuns is for a refund of runs that are gone. It keeps those who saw every invoice that charged for them.
func (r *readers) addForgottenRuns(p payer, month string) {
	for _, invoice := range r.earlierInvoices(p) {
		if slices.ContainsFunc(invoice.Lines, func(line *schemas.InvoiceLine) bool { return line.Month == month }) {
			r.keepOnly(p, invoice.Readers)
		}
	}
}

// addCreditedJob keeps those who may see the job of a credit. If the ledger no longer has it, nobody may.
func (r *readers) addCreditedJob(ctx context.Context, l *ledger, p payer, credit *schemas.Credit) error {
	found := false
	_, err := l.each(ctx, selection{schemas.EarliestTime, schemas.LatestTime, p.by, func(f *query.Frame) string {
		return fmt.Sprintf("r.cluster = %s AND r.key_id = %d AND r.key_task = %d",
			f.Bind(credit.Cluster), credit.KeyId, credit.KeyTask)
	}}, func(credited run) {
		found = true
		r.addRun(p, credited.cluster, credited.Record)
	})
	if !found {
		r.keepOnly(p, nil)
	}
	return err
}

// of returns the readers of a payer's invoice. One that rests on no run has those of the payer's last invoice.
func (r *readers) of(p payer) []string {
	if p.isSupervisor() {
		return []string{p.name}
	}
	if kept, found := r.soFar[p]; found {
		return kept
	}
	if earlier := r.earlierInvoices(p); earlier != nil {
		return earlier[len(earlier)-1].Readers
	}
	return nil
}

func (r *readers) earlierInvoices(p payer) (invoices []*schemas.Invoice) {
	for invoice := range allInvoices(r.book) {
		if invoice.By == p.by && invoice.Payer == p.name {
			invoices = append(invoices, invoice)
		}
	}
	return invoices
}
