package closing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/query"
)

// CreditRequest refunds a job of a cluster or, if Payer is set, an amount to that payer.
type CreditRequest struct {
	Cluster string
	Job     schemas.JobID
	Payer   string
	// Amount may be nil for a job, and is then all of its charge that is not yet refunded.
	Amount *decimal.Decimal
	Reason string
}

// mostReasonBytes is what fits a line of an invoice.
const mostReasonBytes = 500

// Credit stores a refund, which the next closing puts on an invoice.
func (b Books) Credit(ctx context.Context, request CreditRequest) (given rates.Credit, err error) {
	reason := strings.Join(strings.Fields(strings.ToValidUTF8(request.Reason, "\uFFFD")), " ")
	if reason == "" || len(reason) > mostReasonBytes {
		return given, fmt.Errorf("a credit needs a reason, of at most %d bytes", mostReasonBytes)
	}
	given.Change, err = b.enter(ctx, func(book *rates.Book) (uint64, error) {
		given.Credit = &schemas.Credit{Follows: book.Entries, Reason: reason, Currency: book.Prices.Currency}
		err := cmp.Or(requirePrices(book), checkAmount(request.Amount, given.Currency))
		source := request.Payer
		if err == nil && request.Payer != "" {
			err = b.creditPayer(ctx, book, request, given.Credit)
		} else if err == nil {
			source = fmt.Sprintf("job %s on %s", request.Job, request.Cluster)
			err = b.creditJob(ctx, book, request, given.Credit)
		}
		if err != nil {
			return 0, err
		}
		source = fmt.Sprintf("%s %s for %s: %s", given.Amount, given.Currency, source, reason)
		return b.Journal.Enter(ctx, schemas.KindCredit, source, &schemas.SiteEvent{Credit: given.Credit})
	})
	return given, err
}

func checkAmount(amount *decimal.Decimal, currency string) error {
	switch digits := schemas.CurrencyDigits(currency); {
	case amount == nil:
	case !amount.IsPositive():
		return errors.New("a credit's amount must be above 0")
	case !amount.Equal(amount.Round(digits)):
		return fmt.Errorf("%s has more than the %d decimals of %s", amount, digits, currency)
	}
	return nil
}

func (b Books) creditPayer(ctx context.Context, book *rates.Book, request CreditRequest, credit *schemas.Credit) error {
	if request.Amount == nil {
		return errors.New("a credit to a payer needs an amount")
	}
	kinds := payerKinds(book)
	if len(book.Closings) > 0 { // a kind that no closing has had is no payer
		kinds = slices.DeleteFunc(kinds, func(kind string) bool {
			return !slices.ContainsFunc(book.Closings, func(c rates.Closing) bool { return c.By == kind })
		})
	}
	kinds, err := b.findPayer(ctx, book, request.Payer, kinds)
	if err != nil {
		return err
	}
	if len(book.Closings) > 0 {
		kinds = kinds[:1]
	}
	credit.Amount = request.Amount.StringFixed(schemas.CurrencyDigits(credit.Currency))
	for _, kind := range kinds {
		credit.Parts = append(credit.Parts, &schemas.CreditPart{By: kind, Payer: request.Payer, Amount: credit.Amount})
	}
	return nil
}

func (b Books) creditJob(ctx context.Context, book *rates.Book, request CreditRequest, credit *schemas.Credit) error {
	l, err := b.openLedger(ctx, book)
	if err != nil {
		return err
	}
	runs := map[string][]run{}
	kinds := payerKinds(book)
	for _, kind := range kinds {
		if runs[kind], err = l.runsOfJob(ctx, request.Cluster, request.Job, kind); err != nil {
			return err
		}
	}
	first := runs[kinds[0]][0]
	credit.Cluster, credit.Job = request.Cluster, request.Job.String()
	credit.KeyId, credit.KeyTask = first.KeyId, first.KeyTask
	if len(book.Closings) > 0 { // the refund goes to whoever paid, or else will
		kinds = kinds[:1]
		for _, closing := range book.Closings {
			if closing.Since <= first.Record.Start && first.Record.Start < closing.Until {
				kinds[0] = closing.By
			}
		}
	}
	_, total := costsByPayer(runs[kinds[0]])
	digits := schemas.CurrencyDigits(credit.Currency)
	amount, err := refundable(book, credit, inHours(total, digits), request.Amount)
	if err != nil {
		return err
	}
	credit.Amount = amount.StringFixed(digits)
	for _, kind := range kinds {
		owed, total := costsByPayer(runs[kind])
		// Rounding the running total makes the parts add up to the amount.
		var owedSoFar, givenSoFar decimal.Decimal
		for _, name := range slices.Sorted(maps.Keys(owed)) {
			owedSoFar = owedSoFar.Add(owed[name])
			if part := amount.Mul(owedSoFar).DivRound(total, digits).Sub(givenSoFar); part.IsPositive() {
				credit.Parts = append(credit.Parts, &schemas.CreditPart{By: kind, Payer: name, Amount: part.String()})
				givenSoFar = givenSoFar.Add(part)
			}
		}
	}
	return nil
}

// costsByPayer returns what some runs cost each payer and all together, times 3600.
func costsByPayer(runs []run) (owed map[string]decimal.Decimal, total decimal.Decimal) {
	owed = map[string]decimal.Decimal{}
	for _, r := range runs {
		for i, name := range r.Payers {
			cost := share(r.Charge, i).cost
			owed[name], total = owed[name].Add(cost), total.Add(cost)
		}
	}
	return owed, total
}

// refundable returns the amount that was asked for, or else all that earlier credits have left of a job's charge.
func refundable(
	book *rates.Book, credit *schemas.Credit, charge decimal.Decimal, asked *decimal.Decimal,
) (decimal.Decimal, error) {
	left, digits := charge, schemas.CurrencyDigits(credit.Currency)
	for _, earlier := range book.Credits {
		if earlier.Cluster == credit.Cluster && earlier.KeyId == credit.KeyId && earlier.KeyTask == credit.KeyTask &&
			!book.Undone(earlier.Change) {
			left = left.Sub(schemas.Decimal(earlier.Amount))
		}
	}
	state := fmt.Sprintf("job %s has a charge of %s %s", credit.Job, charge.StringFixed(digits), credit.Currency)
	if !left.Equal(charge) {
		state += fmt.Sprintf(", of which %s is credited already", charge.Sub(left).StringFixed(digits))
	}
	switch {
	case !left.IsPositive():
		return left, fmt.Errorf("%s, so there is nothing to refund", state)
	case asked == nil:
		return left, nil
	case asked.GreaterThan(left):
		return left, fmt.Errorf("%s, so a credit may be at most %s", state, left.StringFixed(digits))
	}
	return *asked, nil
}

// runsOfJob returns, oldest first, the runs of one job that has a known charge. There is at least one.
func (l *ledger) runsOfJob(ctx context.Context, cluster string, job schemas.JobID, by string) (runs []run, err error) {
	which := fmt.Sprintf("r.job_id = %d OR r.job_id = 0 AND r.key_id = %[1]d", job.ID)
	if job.Task != schemas.NoTask {
		which = fmt.Sprintf("r.array_id = %d AND r.task = %d", job.ID, job.Task)
	}
	_, err = l.each(ctx, selection{schemas.EarliestTime, schemas.LatestTime, by, func(f *query.Frame) string {
		return "r.cluster = " + f.Bind(cluster) + " AND (" + which + ")"
	}}, func(r run) { runs = append(runs, r) })
	if err != nil || runs == nil {
		return nil, cmp.Or(err, fmt.Errorf("%s has no job %s that has run", cluster, job))
	}
	slices.SortFunc(runs, func(a, b run) int { return cmp.Compare(a.Record.Start, b.Record.Start) })
	for _, r := range runs {
		if r.lacksCost() {
			return nil, fmt.Errorf("job %s has no known charge: %s", job, r.cost.Unpriced)
		}
		first := runs[0]
		if r.KeyId != first.KeyId || r.KeyTask != first.KeyTask || r.Record.User != first.Record.User {
			return nil, fmt.Errorf("%s names several jobs; name one task as ID_TASK, or give --payer and --amount", job)
		}
	}
	return runs, nil
}
