package logfile

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
	"github.com/sluice-hpc/sluice/sources/shell"
)

const compressedSuffix = `(\.(?:gz|zst|xz|bz2))?$`

var (
	// rotatedSuffix is what the scheduler, logrotate or an administrator adds to the name of a rotated file.
	rotatedSuffix = regexp.MustCompile(`^(?:[._-](?:[0-9][0-9._-]*|old|bak))?` + compressedSuffix)
	dailyName     = regexp.MustCompile(`^[0-9]{8}` + compressedSuffix)
)

// dayOf returns the YYYYMMDD of a daily file's name.
func dayOf(name string) string {
	day, _, _ := strings.Cut(name, ".")
	return day
}

// list returns the log's files, oldest first. The live one is last, if it is there: after a rotation, a scheduler
// may create it only when it next has a record to write.
func (l *logFiles) list(ctx context.Context) ([]logFile, error) {
	output, err := l.shell.Output(ctx, shell.Command{Name: "ls", Args: []string{"-nitr", l.folder() + "/"}})
	if err != nil {
		return nil, fmt.Errorf("looking for %s (accounting_file in the site file): %w", l.path, err)
	}
	files := parseListing(string(output))
	if l.daily {
		files = dailyFiles(files)
	} else {
		files = rotatedFiles(files, l.live())
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("there is no log at %s: no job has ended yet, "+
			"or accounting_file in the site file must give its path; ls said: %s",
			l.path, shell.Excerpt(string(output)))
	}
	names := map[string]bool{}
	for _, file := range files {
		names[file.name] = true
	}
	// While a rotated file is being compressed, both forms are there and only the plain one is whole. The live
	// file's name is reused, so a compressed file of that name is an older one.
	return slices.DeleteFunc(files, func(file logFile) bool {
		plain := strings.TrimSuffix(file.name, file.compression)
		return plain != file.name && plain != l.live().name && names[plain]
	}), nil
}

// parseListing returns the files in the output of `ls -ni`, without folders.
func parseListing(output string) (files []logFile) {
	const atInode, atMode, atSize, leastFields = 0, 1, 5, 8
	for line := range strings.Lines(output) {
		line, _, _ = strings.Cut(line, " -> ")
		fields := strings.Fields(line)
		if len(fields) < leastFields || fields[atMode][0] == 'd' {
			continue
		}
		if size, ok := input.Digits(fields[atSize]); ok {
			files = append(files, logFile{name: fields[len(fields)-1], inode: fields[atInode], size: size})
		}
	}
	return files
}

// rotatedFiles picks the live file and its rotated copies from a listing that is in order of modification.
func rotatedFiles(listed []logFile, live logFile) (files []logFile) {
	hasLive := false
	for _, file := range listed {
		suffix, related := strings.CutPrefix(file.name, live.name)
		switch match := rotatedSuffix.FindStringSubmatch(suffix); {
		case !related || match == nil:
		case suffix == "":
			hasLive = true
		default:
			file.compression = match[1]
			files = append(files, file)
		}
	}
	if hasLive {
		files = append(files, live)
	}
	return files
}

// dailyFiles picks the files that are named for a day, and sorts them by it.
func dailyFiles(listed []logFile) (files []logFile) {
	for _, file := range listed {
		switch match := dailyName.FindStringSubmatch(file.name); {
		case match == nil:
		case match[1] == "":
			files = append(files, logFile{name: file.name})
		default:
			file.compression = match[1]
			files = append(files, file)
		}
	}
	slices.SortFunc(files, func(a, b logFile) int { return strings.Compare(a.name, b.name) })
	return files
}
