package invoice

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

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
func (run *Run) nameFiles(payers []view.Row) {
	slugs, uses := map[table.Cell]string{}, map[string]int{"": 1}
	for _, payer := range payers {
		slugs[payer[run.By]] = slug(run.nameOf(payer))
	}
	for _, name := range slugs {
		uses[strings.ToLower(name)]++
	}
	run.files = map[table.Cell]string{}
	for payer, name := range slugs {
		if uses[strings.ToLower(name)] > 1 {
			name += fmt.Sprintf(".%.6x", sha256.Sum256(fmt.Append(nil, payer)))
		}
		run.files[payer] = run.filePrefix() + name
	}
}

// Save writes each statement's page and CSV file into a folder, where only their owner can read them. It returns a
// row for each statement, with its totals and the path of its page. It removes the files that an earlier run of the
// same statements wrote for payers who now have none, since their usage would count twice.
func (run *Run) Save(dir string) (*table.Table, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// This goes first: where names ignore case, a stale file may be the one that is about to be written.
	if err := run.removeStale(dir); err != nil {
		return nil, err
	}
	columns := []string{
		run.By, "jobs", "gpu_hours", "rgu_hours", "billed_rgu_hours",
		"unknown_gpu_hours", "unknown_billed_gpu_hours", "uncounted_jobs",
	}
	var rows [][]table.Cell
	for _, s := range run.Statements {
		if err := s.save(dir); err != nil {
			return nil, err
		}
		var row []table.Cell
		for _, column := range columns {
			row = append(row, s.Total[column])
		}
		rows = append(rows, append(row, table.Text(filepath.Join(dir, s.File+".html"))))
	}
	return table.Of(append(columns, "file"), rows), nil
}

func (s *Statement) save(dir string) error {
	for extension, write := range map[string]func(io.Writer) error{".html": s.writeHTML, ".csv": s.writeCSV} {
		var content bytes.Buffer
		if err := write(&content); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, s.File+extension), content.Bytes(), 0o600); err != nil {
			return err
		}
	}
	return nil
}
