package pbs

import (
	"fmt"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The types of record that bear on runs.
const (
	queued       = 'Q'
	started      = 'S'
	pruned       = 's'
	requeued     = 'R'
	ended        = 'E'
	deleted      = 'D'
	aborted      = 'A'
	suspended    = 'z'
	resumed      = 'r'
	phaseClosed  = 'u'
	phaseOpened  = 'c'
	phasesClosed = 'e'
	altered      = 'a'
)

// header is what comes before a record's text.
type header struct {
	stamp string
	kind  byte
	id    string
}

const stampLayout = "01/02/2006 15:04:05"

// cutHeader splits a line of the form "stamp;type;id;text".
func cutHeader(line string) (h header, text string, ok bool) {
	const at = len(stampLayout)
	if line = strings.TrimPrefix(line, "\uFEFF"); len(line) < at+4 || line[2] != '/' || line[5] != '/' ||
		line[13] != ':' || line[at] != ';' || line[at+2] != ';' {
		return h, "", false
	}
	h.stamp, h.kind = line[:at], line[at+1]
	h.id, text, ok = strings.Cut(line[at+3:], ";")
	return h, text, ok
}

// isOfReservation reports whether the id starts with a letter, as R11.srv does.
func (h header) isOfReservation() bool { return h.id != "" && h.id[0] > '9' }

func isRecord(line string) bool {
	_, _, ok := cutHeader(line)
	return ok
}

// jobID is a job, or a subjob of an array. The fields are exported for gob.
type jobID struct {
	Number uint64
	// Task is a subjob's index, schemas.NoTask or wholeArray.
	Task int64
}

// wholeArray is the task of an array's parent, which is no run.
const wholeArray = -2

// parseID reads 12.srv, 12[3].srv, 12[].srv, or old Torque's 12-3.srv.
func parseID(text string) (id jobID, server string, err error) {
	name, server, _ := strings.Cut(text, ".")
	index, inArray := "", false
	n, ok := input.Digits(name)
	if !ok {
		if at := strings.IndexAny(name, "[-"); at >= 0 {
			index, inArray = strings.TrimSuffix(name[at+1:], "]"), true
			n, ok = input.Digits(name[:at])
		}
	}
	id = jobID{uint64(n), schemas.NoTask}
	if inArray && index == "" {
		id.Task = wholeArray
	} else if inArray && ok {
		id.Task, ok = input.Digits(index)
	}
	if !ok || id.Task > math.MaxUint32 {
		return id, "", fmt.Errorf("%.40q is not a job's id", text)
	}
	return id, shortName(server), nil
}

// shortName drops a host's domain, which PBS gives in some places and not in others.
func shortName(host string) string {
	if name, _, qualified := strings.Cut(host, "."); qualified && strings.Trim(name, "0123456789") != "" {
		return name
	}
	return host
}
