package gridengine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os/exec"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// countedPer says, for each value of the column consumable, what a request is multiplied by.
var countedPer = map[string]string{"NO": "", "YES": "slot", "JOB": "job", "HOST": "host"}

// parseComplex reads a line of qconf -sc. per is empty for a complex that is no consumable.
func parseComplex(line string) (name, per string, ok bool) {
	const atRelation, atConsumable, leastFields = 3, 5, 8
	fields := strings.Fields(line)
	if len(fields) < leastFields || fields[0][0] == '#' ||
		!slices.Contains([]string{"==", "<", ">", "<=", ">=", "!=", "EXCL"}, fields[atRelation]) {
		return "", "", false
	}
	per, ok = countedPer[strings.ToUpper(fields[atConsumable])]
	return fields[0], per, ok
}

func isComplex(line, _ string) bool {
	_, _, ok := parseComplex(line)
	return ok
}

// ReadComplexes reads qconf -sc as a snapshot of the consumables.
func ReadComplexes(r io.Reader, opts input.Options) (*schemas.Snapshot, error) {
	text, err := input.ReadAll(r)
	if err != nil {
		return nil, opts.Wrap(err)
	}
	var consumables []*schemas.Consumable
	for line := range strings.Lines(text) {
		if name, per, _ := parseComplex(line); per != "" {
			consumables = append(consumables, &schemas.Consumable{Name: name, Per: per})
		}
	}
	if len(consumables) == 0 { // slots is always one
		return nil, opts.Wrap(errors.New("no consumables, so not the output of qconf -sc: " + input.Excerpt(text)))
	}
	slices.SortStableFunc(consumables, func(a, b *schemas.Consumable) int { return strings.Compare(a.Name, b.Name) })
	return &schemas.Snapshot{Source: opts.Name, Consumables: &schemas.Consumables{Consumables: consumables}}, nil
}

// askComplexes is schemas.Source.Inventory. A machine that only has the accounting file gives nothing.
func askComplexes(cluster *shell.Shell) func(context.Context) (*schemas.Snapshot, error) {
	return func(ctx context.Context) (*schemas.Snapshot, error) {
		output, err := cluster.Output(ctx, shell.Command{Name: "qconf", Args: []string{"-sc"}})
		if errors.Is(err, exec.ErrNotFound) {
			return &schemas.Snapshot{}, nil
		} else if err != nil {
			return nil, err
		}
		return ReadComplexes(bytes.NewReader(output), input.Options{Name: "qconf -sc"})
	}
}
