package web

import (
	"slices"
	"strconv"

	"github.com/sluice-hpc/sluice/sinks/invoice"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// showInvoices lists the invoices that the viewer may see, the newest first.
func showInvoices(v *pageRequest) error {
	const mostRows = 1000
	v.page.Lead = "An invoice never changes. What changes later in its month is carried to the next one."
	if v.query.Has("month") || v.query.Has("payer") {
		v.page.Tabs = []view.Link{{Text: "All invoices", URL: address("invoices", nil)}}
	}
	v.panel("Invoices", wide, func(p *view.Panel) error {
		filters := only(v.query, "month", "payer")
		a, err := v.read(report.Invoices, with(filters, "fields", "invoice,month,payer,payer_kind,amount,currency",
			"sort", "-invoice", "limit", strconv.Itoa(mostRows)))
		if p.Empty = "You have no invoices."; v.viewer.Everything {
			p.Empty = "There are no invoices. With prices in the site file, " +
				"“sluice invoices close --month MONTH --by account” makes them."
		}
		if p.Sources = sources(report.Invoices, filters); len(a.Rows) == mostRows {
			p.Note = "These are the newest. The CSV has all."
		}
		shown := []string{"invoice", "month", "payer", "amount", "currency"}
		p.Table = view.Tabulate(a.Data, shown, func(row view.Row, column string, cell *view.Cell) {
			switch column {
			case "invoice", "amount":
				cell.Link = address("invoice", with(nil, "invoice", row["invoice"].Text))
			case "month":
				cell.Link = v.selfLink("month", cell.Text)
			case "payer":
				cell.Text, cell.Link = invoice.PayerName(row), v.selfLink("payer", row.Filter("payer"))
			}
		})
		p.Table.Emphasize(slices.Index(shown, "amount"))
		return err
	})
	return nil
}

func showInvoice(v *pageRequest) error {
	if len(v.query["invoice"]) != 1 {
		return api.BadRequest("name one invoice")
	}
	found, err := invoice.ReadInvoices(v.ctx, v.Reader, v.query, v.viewer)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return api.NotFound("there is no such invoice, or it is not yours")
	}
	v.page.Sheet = found[0].Sheet()
	charges := &v.page.Panels[0]
	if charges.Sources = sources(report.InvoiceLines, v.query); charges.Table != nil {
		charges.Table.Emphasize(len(charges.Table.Columns) - 1) // The amount.
	}
	return nil
}
