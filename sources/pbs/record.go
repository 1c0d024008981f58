package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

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

func isRecord(line string) bool {
	_, _, ok := cutHeader(line)
	return ok
}

// wall returns the stamp in seconds, as if it were in UTC.
func (h header) wall() (int64, error) {
	t, err := time.Parse(stampLayout, h.stamp)
	if err != nil {
		return 0, fmt.Errorf("%q is not a time of the form MM/DD/YYYY HH:MM:SS", h.stamp)
	}
	return t.Unix(), nil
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
	number, index, inArray := name, "", false
	if at := strings.IndexAny(name, "[-"); at >= 0 {
		number, index, inArray = name[:at], strings.TrimSuffix(name[at+1:], "]"), true
	}
	n, ok := input.Digits(number)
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

// attributes are the keys of a record that describes a job. Its strings alias the record.
type attributes struct {
	user, group, account, project, name, queue string
	// The times are Unix seconds, or 0.
	submit, queued, eligible, start, end int64
	execHost, execVnode, execGPUs, slots string
	// request and assigned are the text from the first to the last Resource_List and resource_assigned key.
	request, assigned      string
	exitStatus             int64
	hasExitStatus          bool
	cput, walltime, memory string
	hasRunCount            bool
}

const (
	requestPrefix  = "Resource_List."
	assignedPrefix = "resource_assigned."
	noProject      = "_pbs_project_default"
	nameKey        = " jobname="
)

// cutOwner reads the keys that come before the account, which no user writes.
func (a *attributes) cutOwner(text string) (rest string) {
	for {
		key, value, rest := nextPair(text)
		switch key {
		case "user":
			a.user = value
		case "group":
			a.group = value
		case "gridname":
		default:
			return strings.TrimLeft(text, " ")
		}
		text = rest
	}
}

// nextPair cuts the first key=value from a text. A value with a space in it is in quotes, and nothing is escaped.
func nextPair(text string) (key, value, rest string) {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	word, rest, _ := strings.Cut(text, " ")
	key, value, _ = strings.Cut(word, "=")
	if value == "" || value[0] != '"' && value[0] != '\'' {
		return key, value, rest
	}
	quoted := text[len(key)+2:]
	if inside, after, closed := strings.Cut(quoted, value[:1]+" "); closed {
		return key, inside, after
	}
	if inside, closed := strings.CutSuffix(quoted, value[:1]); closed {
		return key, inside, ""
	}
	return key, value, rest
}

var (
	errOpenAccount = errors.New("the account is not followed by the job's name and the other keys")
	errNoTimes     = errors.New("the record lacks ctime, or the start, end or Exit_status that its type has")
)

// parse reads the text of a record of some kind, without its line break.
func (a *attributes) parse(kind byte, text string) error {
	*a = attributes{}
	text = a.cutOwner(text)
	if account, found := strings.CutPrefix(text, "account="); found {
		return a.parseFromAccount(kind, account)
	}
	return a.parseKeys(kind, text)
}

// parseFromAccount reads on from the start of an account, which may hold anything. It ends at the last place from
// which the rest reads as the keys that follow an account.
func (a *attributes) parseFromAccount(kind byte, text string) error {
	text, quoted := strings.CutPrefix(text, `"`)
	owner, fault := *a, errOpenAccount
	// An account with more names in it than this is an attempt to waste time.
	const mostTries = 8
	for at, tries := lastIndex(text, nameKey), 0; at >= 0 && tries < mostTries; tries++ {
		account, closed := text[:at], true
		if quoted {
			account, closed = strings.CutSuffix(cutLastPair(cutLastPair(account, "accounting_id"), "project"), `"`)
		}
		if *a = owner; closed {
			a.account = account
			if fault = a.parseKeys(kind, strings.TrimPrefix(text[len(account):], `"`)); fault == nil {
				return nil
			}
		}
		at = lastIndex(text[:at], nameKey)
	}
	return fault
}

// lastIndex is strings.LastIndex, and several times faster where the match is near the start.
func lastIndex(text, part string) int {
	last := -1
	for {
		next := strings.Index(text[last+1:], part)
		if next < 0 {
			return last
		}
		last += next + 1
	}
}

// cutLastPair removes a key and its value from the end of a text, if they are there. The value has no double quote.
func cutLastPair(text, key string) string {
	if inside, quoted := strings.CutSuffix(text, `"`); quoted {
		before, found := strings.CutSuffix(inside[:max(strings.LastIndexByte(inside, '"'), 0)], " "+key+"=")
		if found {
			return before
		}
	} else if at := strings.LastIndexByte(text, ' '); at >= 0 {
		if name, _, _ := strings.Cut(text[at+1:], "="); name == key {
			return text[:at]
		}
	}
	return text
}

// parseKeys reads the keys that follow the account. A resource's value is a user's text too, so the keys that PBS
// writes before the resources count only there, and of those that it writes after them the last counts.
func (a *attributes) parseKeys(kind byte, text string) (fault error) {
	instant := func(into *int64, key, value string) {
		var ok bool
		if *into, ok = input.Digits(value); !ok {
			fault = cmp.Or(fault, fmt.Errorf("%s %.40q is not a Unix time", key, value))
		}
	}
	requestAt, assignedAt := -1, -1
	extend := func(span *string, from *int, at, end int) {
		if *from < 0 {
			*from = at
		}
		*span = text[*from:end]
	}
	for rest := text; rest != ""; {
		at := len(text) - len(rest)
		var key, value string
		switch key, value, rest = nextPair(rest); {
		case strings.HasPrefix(key, requestPrefix):
			extend(&a.request, &requestAt, at, len(text)-len(rest))
		case strings.HasPrefix(key, assignedPrefix):
			extend(&a.assigned, &assignedAt, at, len(text)-len(rest))
		case key == "end":
			instant(&a.end, key, value)
		case key == "Exit_status":
			digits, negative := strings.CutPrefix(value, "-")
			if a.exitStatus, a.hasExitStatus = input.Digits(digits); negative {
				a.exitStatus = -a.exitStatus
			}
		case key == "resources_used.cput":
			a.cput = value
		case key == "resources_used.mem":
			a.memory = value
		case key == "resources_used.walltime":
			a.walltime = value
		case key == "run_count":
			a.hasRunCount = true
		case key == "total_execution_slots":
			a.slots = value
		case requestAt < 0:
			if field := a.text(key); field != nil {
				*field = value
			} else if field := a.time(key); field != nil {
				instant(field, key, value)
			}
		}
	}
	if fault == nil && !a.fits(kind) {
		return errNoTimes
	}
	return fault
}

func (a *attributes) text(key string) *string {
	switch key {
	case "project":
		return &a.project
	case "jobname":
		return &a.name
	case "queue":
		return &a.queue
	case "exec_host":
		return &a.execHost
	case "exec_vnode":
		return &a.execVnode
	case "exec_gpus":
		return &a.execGPUs
	}
	return nil
}

func (a *attributes) time(key string) *int64 {
	switch key {
	case "ctime":
		return &a.submit
	case "qtime":
		return &a.queued
	case "etime":
		return &a.eligible
	case "start":
		return &a.start
	}
	return nil
}

// fits reports whether the keys are those of a record of the kind.
func (a *attributes) fits(kind byte) bool {
	switch kind {
	case queued:
		return a.submit != 0 && a.start == 0 && a.end == 0
	case requeued, ended:
		return a.submit != 0 && a.end != 0 && (a.hasExitStatus || a.start == 0)
	}
	return a.submit != 0 && a.start != 0 && a.end == 0
}

// describesJob reports whether a record has keys to parse. Torque's Q has only the queue, and its R nothing.
func describesJob(kind byte, text string) bool {
	switch kind {
	case queued:
		return !strings.HasPrefix(text, "queue=")
	case requeued:
		return strings.TrimSpace(text) != ""
	}
	return kind == started || kind == ended || kind == pruned ||
		kind == phaseClosed || kind == phaseOpened || kind == phasesClosed
}

// writtenAt returns the time in a record's keys at which the record was written, or 0.
func (a *attributes) writtenAt(kind byte) int64 {
	switch kind {
	case queued:
		return a.queued
	case started:
		return a.start
	}
	return a.end
}

// chargedTo is the account, or else the project.
func (a *attributes) chargedTo() string {
	if a.account != "" || a.project == noProject {
		return a.account
	}
	return a.project
}

// parseDuration reads [[H:]M:]S, with any number of hours.
func parseDuration(text string) (seconds int64, ok bool) {
	for part := range strings.SplitSeq(text, ":") {
		n, isNumber := input.Digits(part)
		if seconds = seconds*60 + n; !isNumber || seconds > math.MaxInt32 {
			return 0, false
		}
	}
	return seconds, true
}
