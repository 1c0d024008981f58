package dimensions

import "github.com/sluice-hpc/sluice/pipeline/rates"

type changeRow struct {
	Number   uint64   `json:"number"`
	At       int64    `json:"at"`
	Kind     string   `json:"kind"`
	Clusters []string `json:"clusters"`
	Source   string   `json:"source"`
	Undone   bool     `json:"undone"`
	Login    string   `json:"login"`
}

func changeRows(book *rates.Book) []changeRow {
	var rows []changeRow
	for _, c := range book.History() {
		rows = append(rows, changeRow{c.Number, c.At, c.Kind, c.Clusters, c.Source, book.Undone(c.Number), c.Login})
	}
	return rows
}
