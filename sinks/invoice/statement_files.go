package invoice

import (
	"crypto/sha256"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// filePrefix starts with the month, so that no name can be taken for a device or an option. Statements that are
// narrowed, or of an earlier point, have a prefix of their own, and so neither replace the whole ones nor match a
// pattern for those.
func (r Request) filePrefix() string {
	prefix := r.Month.Format("2006-01")
	if r.AsOf != "" {
		prefix += "-as-of-" + slug(r.AsOf)
	}
	if only := r.narrowing(); only != "" {
		prefix += fmt.Sprintf("-only-%.40s.%.3x", slug(only), sha256.Sum256([]byte(only)))
	}
	return prefix + "-" + r.By + "-"
}

// nameFiles gives each payer a file. Names that would fall together, even in another case, end in a hash instead of
// overwriting one another.
func (batch *Batch) nameFiles(payers []view.Row) {
	slugs, uses := map[table.Cell]string{}, map[string]int{"": 1}
	for _, payer := range payers {
		slugs[payer[batch.By]] = slug(batch.nameOf(payer))
	}
	for _, name := range slugs {
		uses[strings.ToLower(name)]++
	}
	batch.files = map[table.Cell]string{}
	for payer, name := range slugs {
		if uses[strings.ToLower(name)] > 1 {
			name += fmt.Sprintf(".%.6x", sha256.Sum256(fmt.Append(nil, payer)))
		}
		batch.files[payer] = batch.filePrefix() + name
	}
}

// Save writes each statement's page and CSV file into a folder, where only their owner can read them. It returns a
// row for each statement, with its totals and the path of its page. It removes the month's earlier statements of
// payers who now have none, since their usage would count twice.
func (batch *Batch) Save(dir string) (*table.Table, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// This goes first: where names ignore case, a stale file may be the one that is about to be written.
	if err := batch.removeStale(dir); err != nil {
		return nil, err
	}
	columns := slices.Concat([]string{
		batch.By, "jobs", "gpu_hours", "rgu_hours", "billed_rgu_hours",
		"unknown_gpu_hours", "unknown_billed_gpu_hours", "uncounted_jobs",
	}, batch.ifPriced("cost", view.Unpriced.Column))
	var rows [][]table.Cell
	for _, s := range batch.Statements {
		page, err := save(dir, s.Files)
		if err != nil {
			return nil, err
		}
		rows = append(rows, append(cellsOf(s.Total, columns), page))
	}
	return table.Of(append(columns, "file"), rows), nil
}

// Files returns the statement's page and CSV file.
func (s *Statement) Files() ([]File, error) {
	sheet, err := s.sheet()
	if err != nil {
		return nil, err
	}
	return pageAndCSV(s.File, sheet, s.rows())
}

// FilesOf returns those of one payer's statement, or none if the payer has no statement.
func (batch *Batch) FilesOf(payer string) ([]File, error) {
	for _, s := range batch.Statements {
		if s.Total[batch.By] == table.Text(payer) {
			return s.Files()
		}
	}
	return nil, nil
}
