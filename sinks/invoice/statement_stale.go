package invoice

import (
	"bytes"
	"encoding/csv"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
)

// afterPrefix matches the rest of a statement's file name: the payer, any hash, and the extension.
const afterPrefix = `([\w-]*)(?:\.[0-9a-f]{12})?\.(html|csv)$`

var pageTitle = regexp.MustCompile(`(?s)<title>(.*?) · (?:Statement|Partial statement) for `)

// removeStale deletes a file only if its content shows it to be the statement that its name says, so a copy that
// somebody has made under another name stays.
func (batch *Batch) removeStale(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	current := map[string]bool{}
	for _, file := range batch.files {
		current[file+".html"], current[file+".csv"] = true, true
	}
	ours := regexp.MustCompile("^" + regexp.QuoteMeta(batch.filePrefix()) + afterPrefix)
	for _, entry := range entries {
		parts := ours.FindStringSubmatch(entry.Name())
		if parts == nil || current[entry.Name()] || !entry.Type().IsRegular() {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		content, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if !slices.Contains(batch.slugsIn(content, parts[2]), parts[1]) {
			continue
		}
		if err := os.Remove(path); err != nil {
			return err
		}
		batch.Removed = append(batch.Removed, path)
	}
	return nil
}

// slugsIn returns the ways in which a file's name may spell the payer of its content; none if it is no statement.
func (batch *Batch) slugsIn(content []byte, extension string) []string {
	if extension == "html" {
		if title := pageTitle.FindSubmatch(content); title != nil {
			return []string{slug(html.UnescapeString(string(title[1])))}
		}
		return nil
	}
	rows, _ := csv.NewReader(bytes.NewReader(content)).ReadAll() // A file that is no CSV has no rows.
	switch {
	case len(rows) < 2 || len(rows[0]) < 3 || !slices.Equal(rows[0][:3], []string{"month", batch.By, "row"}):
		return nil
	case rows[1][1] == "": // CSV has one spelling for an empty payer and an unknown one.
		return []string{"none", "unknown", "not_listed"}
	}
	return []string{slug(rows[1][1])}
}
