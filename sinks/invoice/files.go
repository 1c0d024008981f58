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

// nameFiles starts each name with the month, so that none can be taken for a device or an option.
// Names that would fall together, even in another case, end in a hash instead of
// overwriting one another.
func (run *Run) nameFiles() {
	uses := map[string]int{"": 1}
	for _, s := range run.Statements {
		uses[strings.ToLower(slug(s.Name))]++
	}
	for _, s := range run.Statements {
		s.File = run.Month.Format("2006-01") + "-" + run.By + "-" + slug(s.Name)
		if uses[strings.ToLower(slug(s.Name))] > 1 {
			s.File += fmt.Sprintf(".%.6x", sha256.Sum256(fmt.Append(nil, s.Total[run.By])))
		}
	}
}

// Save writes each statement's page and CSV file into a folder, where only their owner can read them. It returns a
// row for each statement, with its totals and the path of its page.
func (run *Run) Save(dir string) (*table.Table, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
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
