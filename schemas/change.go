package schemas

import (
	"os"
	"os/user"
	"strconv"
	"strings"
)

// The kinds of change, named for the commands that make them.
const (
	KindImport      = "import"
	KindRepair      = "check --repair"
	KindApply       = "apply"
	KindRatesAdd    = "rates add"
	KindRatesRemove = "rates remove"
	KindRatesInfer  = "rates infer"
	KindPeopleLoad  = "people load"
	KindPeopleSync  = "people sync"
	KindAwardsLoad  = "awards load"
	KindClose       = "invoices close"
	KindCredit      = "invoices credit"
	KindOutagesLoad = "outages load"
	KindForget      = "forget"
	KindUndo        = "undo"
)

// maxSourceBytes bounds the list of a change's files, of which a shell's pattern may name thousands.
const maxSourceBytes = 1000

// NewChange returns the record of a change that the user of this process makes.
func NewChange(kind, source string) *Change {
	if len(source) > maxSourceBytes {
		source = source[:maxSourceBytes] + "…"
	}
	login := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		login = strings.ToValidUTF8(current.Username, "\uFFFD")
	}
	return &Change{Kind: kind, Source: strings.ToValidUTF8(source, "\uFFFD"), Login: login}
}

// UndoSource returns what the history shows as the source of the undo of a change.
func UndoSource(number uint64) string { return "change " + strconv.FormatUint(number, 10) }
