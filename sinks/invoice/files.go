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
)

var (
	accents    = regexp.MustCompile(`\p{Mn}`)
	notInNames = regexp.MustCompile(`[^A-Za-z0-9_-]+`)
)

// slug keeps what every file system and shell takes as it is.
func slug(name string) string {
	const longest = 80
	plain := strings.Trim(notInNames.ReplaceAllString(accents.ReplaceAllString(norm.NFD.String(name), ""), "_"), "_")
	return plain[:min(len(plain), longest)]
}

// nameFiles starts each name with the month, so none is a device's or an option.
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

// Save writes the page and the CSV file into a folder. Only their owner can read them.
func (s *Statement) Save(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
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
