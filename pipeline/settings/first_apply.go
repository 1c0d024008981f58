package settings

import (
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// ApplyWhatIsNew returns the change that publishes the sections of a site file that the stream has nothing for, and
// the diff of each other section that differs. Those stay as they are, so that an old copy of the file on one host
// cannot restate history.
func ApplyWhatIsNew(book *rates.Book, file *site.Site, source string) (change Change, ignored []string, err error) {
	sections, err := Sections(book, file)
	if err != nil {
		return Change{}, nil, err
	}
	if err := CheckPrices(book, file, book.Clusters()); err != nil && !book.HasHadPrices {
		return Change{}, nil, err
	}
	change = Change{Kind: schemas.KindApply, Source: source}
	for _, section := range sections {
		switch {
		case section.Diff == "":
		case section.IsNew:
			change.Events = append(change.Events, section.Event)
		default:
			ignored = append(ignored, section.Diff)
		}
	}
	_, err = change.Preview(book)
	return change, ignored, err
}
