package api

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

// outputCells is the form in which sluice's own commands ask. It keeps each cell's kind, which JSON and CSV lose, so a
// command prints the same bytes from a server as from the ledger.
//
// It is lines of JSON: a cellsHead, a cellsRow for each row, and null to show that none is missing.
const outputCells = "cells"

type cellsHead struct {
	report.Reply
	Columns []string `json:"columns"`
}

type cellsRow struct {
	// Kinds has a byte for each cell: the digit of its table.Kind.
	Kinds string   `json:"k"`
	Texts []string `json:"t"`
}

func writeCells(w io.Writer, reply report.Reply) error {
	out := bufio.NewWriterSize(w, 64<<10)
	lines := json.NewEncoder(out)
	_ = lines.Encode(cellsHead{reply, reply.Rows.Columns}) // A failure stays in out.
	kinds, texts := make([]byte, len(reply.Rows.Columns)), make([]string, len(reply.Rows.Columns))
	for row, err := range reply.Rows.Rows {
		for i, cell := range row {
			kinds[i], texts[i] = '0'+byte(cell.Kind), cell.Text
		}
		if err == nil {
			err = lines.Encode(cellsRow{string(kinds), texts})
		}
		if err != nil {
			return err
		}
	}
	return errors.Join(lines.Encode(nil), out.Flush())
}

// readCells reads the head at once, and the rows as they are ranged over. It closes the body after them.
func readCells(body io.ReadCloser) (report.Reply, error) {
	lines := json.NewDecoder(body)
	var head cellsHead
	if err := lines.Decode(&head); err != nil || head.Columns == nil {
		return report.Reply{}, errors.Join(errNotSluice, body.Close())
	}
	head.Rows = &table.Table{Columns: head.Columns, Rows: func(yield func([]table.Cell, error) bool) {
		defer body.Close()
		cells := make([]table.Cell, len(head.Columns))
		for {
			var row *cellsRow
			err := lines.Decode(&row)
			if err == nil && row == nil {
				return
			}
			if err == nil && (len(row.Kinds) != len(cells) || len(row.Texts) != len(cells)) {
				err = errNotSluice
			}
			if err != nil {
				yield(nil, fmt.Errorf("the server's answer broke off, so it is not whole: %w", err))
				return
			}
			for i := range cells {
				cells[i] = table.Cell{Kind: table.Kind(row.Kinds[i] - '0'), Text: row.Texts[i]}
			}
			if !yield(cells, nil) {
				return
			}
		}
	}}
	return head.Reply, nil
}
