package report

import (
	"context"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
	"github.com/sluice-hpc/sluice/sinks/query"
)

var (
	invoiceFilters = []Parameter{
		filterOn("month", "the invoices of these months, such as 2025-03"),
		filterOn("payer", "the invoices of these accounts or supervisors; repeat it for several"),
		filterOn("invoice", "the invoices with these numbers"),
	}
	invoiceKeys = columns.Set{
		column("invoice", columns.ID, "The invoice's number."),
		column("month", columns.Text, "The month that it closes."),
		column("payer", columns.Text, "The account or supervisor; NULL for the usage that has none."),
	}
	currencyColumn = column("currency", columns.Text, "The currency of the amount.")
)

// Invoices lists the invoices as they were closed.
var Invoices = register(&Report{
	Name: "invoices", Summary: "The invoices of the closed months", Audience: Payers,
	Examples:   []string{"invoices list", "invoices list --month 2025-03 --sort -amount"},
	Parameters: listParameters("invoice", invoiceFilters...),
	Columns: slices.Concat(invoiceKeys, columns.Set{
		column("amount", columns.Money, "The sum of its lines."),
		currencyColumn,
		column("payer_kind", columns.Text, "`account` or `supervisor`."),
		column("since", columns.Time, "The month's start."),
		column("until", columns.Time, "Its end."),
		column("timezone", columns.Text, "The zone in which it was closed."),
		column("closed", columns.Time, "When it was closed."),
		column("warnings", columns.List, "What the ledger lacked of the month, if the closing was forced."),
	}),
	build: func(_ context.Context, q *request) query.Clauses {
		usual := append(invoiceKeys.Names(), "amount", "currency")
		return q.layout(q.report.Columns, nil, usual).over(q.chooseInvoices().Nested(), "invoice")
	},
})

// InvoiceLines lists what is on the invoices.
var InvoiceLines = register(&Report{
	Name: "invoice-lines", Under: "invoices lines", Summary: "The lines of the invoices", Audience: Payers,
	Examples:   []string{"invoices lines --invoice 1", "invoices lines --month 2025-03 --output csv"},
	Parameters: listParameters("invoice, then line", invoiceFilters...),
	Columns: slices.Concat(invoiceKeys, columns.Set{
		column("line", columns.ID, "The line's place on the invoice."),
		column("kind", columns.Text, "`usage`, `unpriced`, `carried` or `credit`."),
		column("description", columns.Text, "The line in words."),
		column("usage_month", columns.Text, "The month in which the usage fell."),
		column("cluster", columns.Text, "The cluster of the usage, or of a job that is credited."),
		column("account", columns.Text, "The account of the usage."),
		column("cause", columns.Text, "Why a closed month changed."),
		column("quantity", columns.Number, "How much was used, to four decimals."),
		column("per", columns.Text, "The unit."),
		column("price", columns.Number, "The price of one."),
		column("amount", columns.Money, "What the line comes to, rounded to the currency's smallest unit."),
		currencyColumn,
	}),
	build: func(_ context.Context, q *request) query.Clauses {
		chosen := q.chooseInvoices("invoice AS number", "month", "payer", "currency")
		lines := query.Clauses{
			Columns: []string{"l.*", "i.month AS month", "i.payer AS payer", "i.currency AS currency"},
			From:    "invoice_lines AS l",
			Joins:   []query.Join{{Kind: "GLOBAL INNER", Table: chosen.As("i"), On: "i.number = l.invoice"}},
		}
		return q.layout(q.report.Columns, nil, q.report.Columns.Names()).over(lines.Nested(), "invoice", "line")
	},
})

// chooseInvoices selects some columns, or else all, of the invoices that pass the filters and that the viewer may see.
func (q *request) chooseInvoices(selected ...string) query.Clauses {
	if selected == nil {
		selected = []string{"*"}
	}
	var months []string
	for _, text := range q.list("month") {
		year, month, err := schemas.Date(text).Month()
		q.check("month", err)
		months = append(months, fmt.Sprintf("%04d-%02d", year, month))
	}
	chosen := query.Clauses{Columns: selected, From: "invoices AS r", Where: []string{
		q.frame.Match("month", "r.month", months), q.frame.Match("payer", "r.payer", q.values["payer"]),
		q.idIn("invoice", "r.invoice"),
	}}
	if !q.viewer.Everything {
		chosen.Where = append(chosen.Where, "has(r.readers, "+q.frame.Bind(q.viewer.Person)+")")
	}
	return chosen
}
