package invoice

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// File is a page or a CSV file. Its name is safe in any file system.
type File struct {
	Name    string
	Content []byte
}

// pageAndCSV returns the two files of a statement or an invoice. name has no extension.
func pageAndCSV(name string, sheet view.Sheet, rows *table.Table) ([]File, error) {
	var page, csv bytes.Buffer
	err := cmp.Or(writePaper(&page, sheet), rows.WriteCSV(&csv))
	return []File{{name + ".html", page.Bytes()}, {name + ".csv", csv.Bytes()}}, err
}

// save writes a page and its CSV file into a folder, where only their owner can read them. It returns the page's path.
func save(dir string, render func() ([]File, error)) (table.Cell, error) {
	files, err := render()
	if err != nil {
		return table.Cell{}, err
	}
	for _, file := range files {
		err = cmp.Or(err, os.WriteFile(filepath.Join(dir, file.Name), file.Content, 0o600))
	}
	return table.Text(filepath.Join(dir, files[0].Name)), err
}

func cellsOf(row view.Row, columns []string) []table.Cell {
	cells := make([]table.Cell, len(columns))
	for i, column := range columns {
		cells[i] = row[column]
	}
	return cells
}

var (
	accents    = regexp.MustCompile(`\p{Mn}`)
	notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// slug keeps what every file system and shell takes as it is.
func slug(name string) string {
	const longest = 80
	unaccented := accents.ReplaceAllString(norm.NFD.String(name), "")
	plain := strings.Trim(notInNames.ReplaceAllString(unaccented, "_"), "_")
	return plain[:min(len(plain), longest)]
}
