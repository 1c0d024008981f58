package invoice

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// Invoice is one payer's invoice, as its month was closed. It is laid out from the closing alone, so it always reads
// the same.
type Invoice struct {
	// head is its row of report.Invoices, and lines its rows of report.InvoiceLines.
	head  view.Row
	lines view.Data
}

// ReadInvoices returns the invoices that pass the filters of report.Invoices and that a viewer may see.
func ReadInvoices(
	ctx context.Context, reader *report.Reader, filters url.Values, viewer report.Viewer,
) ([]Invoice, error) {
	read := func(r *report.Report) (view.Data, error) {
		values := url.Values{
			"month": filters["month"], "payer": filters["payer"], "invoice": filters["invoice"],
			"fields": r.Columns.Names(),
		}
		answer, err := view.Ask(ctx, reader, r, values, viewer)
		return answer.Data, err
	}
	heads, headsErr := read(report.Invoices)
	lines, linesErr := read(report.InvoiceLines)
	linesOf := map[table.Cell]view.Data{}
	for _, group := range lines.Split("invoice") {
		linesOf[group.Rows[0]["invoice"]] = group
	}
	var invoices []Invoice
	for _, head := range heads.Rows {
		invoices = append(invoices, Invoice{head, linesOf[head["invoice"]]})
	}
	return invoices, cmp.Or(headsErr, linesErr)
}

// PayerName spells the payer of a row of report.Invoices.
func PayerName(head view.Row) string {
	return cmp.Or(head["payer"].Text, "(no "+head["payer_kind"].Text+")")
}

// Sheet lays the invoice out, for paper and for the dashboard alike.
func (in Invoice) Sheet() view.Sheet {
	head := in.head
	zone, _ := schemas.LoadZone(head["timezone"].Text) // the closing has loaded it
	local := func(column string) string { return view.Instant(head.Time(column).In(cmp.Or(zone, time.UTC))) }
	month, _ := time.Parse("2006-01", head["month"].Text) // the closing wrote it
	sheet := view.Sheet{
		Kind:  fmt.Sprintf("Invoice %s for %s", head["invoice"].Text, month.Format("January 2006")),
		Title: PayerName(head),
		Lead:  fmt.Sprintf("Usage from %s to %s, %s", local("since"), local("until"), head["timezone"].Text),
		Figures: []view.Figure{
			{Label: "Amount", Value: view.Show(head, "amount").Text, Note: head["currency"].Text},
			{Label: "Invoice", Value: head["invoice"].Text, Note: "closed on " + local("closed")},
		},
		Panels: []view.Panel{{
			Title: "Charges", Wide: true, Table: in.table(),
			Note: "Each line is rounded once, and the total is their sum. This invoice never changes: " +
				"whatever changes later in this month goes on a later invoice.",
		}},
	}
	if warnings := head.List("warnings"); len(warnings) > 0 {
		sheet.Notices = []string{"Some usage may be missing. At the closing: " + strings.Join(warnings, " ")}
	}
	return sheet
}

func (in Invoice) table() *view.Table {
	currency := " (" + in.head["currency"].Text + ")"
	shown := &view.Table{
		Columns: []view.Column{
			{Title: "Description"}, {Title: "Quantity", Numeric: true}, {Title: "Price" + currency, Numeric: true},
			{Title: "Amount" + currency, Numeric: true},
		},
		Total: []view.Cell{{Text: "Total"}, {}, {}, view.Show(in.head, "amount")},
	}
	for _, line := range in.lines.Rows {
		row := []view.Cell{{Text: line["description"].Text, Prose: true}, {}, {}, view.Show(line, "amount")}
		if line["kind"].Text == schemas.LineUsage {
			row[1], row[2] = view.Show(line, "quantity"), view.Show(line, "price")
			row[1].Text = table.Grouped(schemas.Decimal(line["quantity"].Text).StringFixed(4)) // so the points line up
		}
		shown.Rows = append(shown.Rows, row)
	}
	return shown
}

// SaveInvoices writes each invoice's page and CSV file into a folder, where only their owner can read them. It returns
// a row for each invoice, with the path of its page. A number is never given twice, so neither is a file's name.
func SaveInvoices(invoices []Invoice, dir string) (*table.Table, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	columns := []string{"invoice", "month", "payer", "amount", "currency"}
	var rows [][]table.Cell
	for _, in := range invoices {
		page, err := save(dir, in.files)
		if err != nil {
			return nil, err
		}
		rows = append(rows, append(cellsOf(in.head, columns), page))
	}
	return table.Of(append(columns, "file"), rows), nil
}

func (in Invoice) files() ([]File, error) {
	var lines [][]table.Cell
	for _, line := range in.lines.Rows {
		lines = append(lines, cellsOf(line, in.lines.Columns))
	}
	name := fmt.Sprintf("%s-invoice-%s-%s", in.head["month"].Text, in.head["invoice"].Text, slug(PayerName(in.head)))
	return pageAndCSV(name, in.Sheet(), table.Of(in.lines.Columns, lines))
}
