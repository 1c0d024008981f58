package pbs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/sluice-hpc/sluice/sources/input"
)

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
	// hasAccount holds even if the rest cannot be read. PBS puts an account in quotes, and Torque does not.
	hasAccount, quotesAccount bool
}

const (
	requestPrefix  = "Resource_List."
	assignedPrefix = "resource_assigned."
	noProject      = "_pbs_project_default"
	nameKey        = " jobname="
)

// cutOwner reads the keys that come before the account, which no user writes.
func cutOwner(text string) (user, group, rest string) {
	for {
		switch text = trimSpaces(text); {
		case strings.HasPrefix(text, "user="):
			user, text = cutValue(text[len("user="):])
		case strings.HasPrefix(text, "group="):
			group, text = cutValue(text[len("group="):])
		case strings.HasPrefix(text, "gridname="):
			_, text = cutValue(text[len("gridname="):])
		default:
			return user, group, text
		}
	}
}

func trimSpaces(text string) string {
	for text != "" && text[0] == ' ' {
		text = text[1:]
	}
	return text
}

// nextPair cuts the first key=value from a text.
func nextPair(text string) (key, value, rest string) {
	text = trimSpaces(text)
	for i := range len(text) {
		switch text[i] {
		case '=':
			value, rest = cutValue(text[i+1:])
			return text[:i], value, rest
		case ' ':
			return text[:i], "", text[i+1:]
		}
	}
	return text, "", ""
}

// cutValue cuts a value from the start of a text. One with a space in it is in quotes, and nothing is escaped.
func cutValue(text string) (value, rest string) {
	if text != "" && (text[0] == '"' || text[0] == '\'') {
		if inside, after, closed := strings.Cut(text[1:], text[:1]+" "); closed {
			return inside, after
		}
		if inside, closed := strings.CutSuffix(text[1:], text[:1]); closed {
			return inside, ""
		}
	}
	if space := strings.IndexByte(text, ' '); space >= 0 {
		return text[:space], text[space+1:]
	}
	return text, ""
}

// afterResources returns what follows the keys with a prefix at the start of a text that has no quotes. Most of a
// log's bytes are such keys, and they are parsed only once for each shape of job.
func afterResources(text, prefix string) string {
	for strings.HasPrefix(text, prefix) {
		space := strings.IndexByte(text[len(prefix):], ' ')
		if space < 0 {
			return ""
		}
		text = text[len(prefix)+space+1:]
	}
	return text
}

var (
	errOpenAccount = errors.New("the account is not followed by the job's name and the other keys")
	errNoTimes     = errors.New("the record lacks ctime, or the start, end or Exit_status that its type has")
)

// parse reads the text of a record of some kind, without its line break.
func (a *attributes) parse(kind byte, text string) error {
	*a = attributes{}
	a.user, a.group, text = cutOwner(text)
	if account, found := strings.CutPrefix(text, "account="); found {
		account, quoted := strings.CutPrefix(account, `"`)
		return a.parseFromAccount(kind, account, quoted)
	}
	return a.parseKeys(kind, text)
}

// parseFromAccount reads on from the start of an account, which may hold anything. It ends at the last place from
// which the rest reads as the keys that follow an account.
func (a *attributes) parseFromAccount(kind byte, text string, quoted bool) error {
	user, group, fault := a.user, a.group, errOpenAccount
	// An account with more names in it than this is an attempt to waste time.
	const mostTries = 8
	for at, tries := lastKey(text, nameKey), 0; at >= 0 && tries < mostTries; tries++ {
		account, closed := text[:at], true
		if quoted {
			account, closed = strings.CutSuffix(cutLastPair(cutLastPair(account, " accounting_id="), " project="), `"`)
		}
		if closed {
			*a = attributes{user: user, group: group, account: account, hasAccount: true, quotesAccount: quoted}
			if fault = a.parseKeys(kind, strings.TrimPrefix(text[len(account):], `"`)); fault == nil {
				return nil
			}
		}
		at = lastKey(text[:at], nameKey)
	}
	a.hasAccount, a.quotesAccount = true, quoted
	return fault
}

// lastKey returns the last offset of a key, given as " name=", or -1. It looks for the first letter, which is much
// rarer than the space, and so is several times faster than strings.LastIndex.
func lastKey(text, key string) int {
	last := -1
	for at := 0; ; at++ {
		next := strings.Index(text[at:], key[1:])
		if next < 0 {
			return last
		}
		if at += next; at > 0 && text[at-1] == ' ' {
			last = at - 1
		}
	}
}

// cutLastPair removes a key, given as " name=", and its value from the end of a text, if they are there. The value has
// no double quote.
func cutLastPair(text, key string) string {
	if inside, quoted := strings.CutSuffix(text, `"`); quoted {
		if before, found := strings.CutSuffix(inside[:max(strings.LastIndexByte(inside, '"'), 0)], key); found {
			return before
		}
	} else if at := strings.LastIndexByte(text, ' '); at >= 0 && strings.HasPrefix(text[at:], key) {
		return text[:at]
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
	hasQuotes := strings.IndexByte(text, '"') >= 0 || strings.IndexByte(text, '\'') >= 0
	for rest := text; rest != ""; {
		at := len(text) - len(rest)
		var key, value string
		switch key, value, rest = nextPair(rest); {
		case strings.HasPrefix(key, requestPrefix):
			if !hasQuotes {
				rest = afterResources(rest, requestPrefix)
			}
			extend(&a.request, &requestAt, at, len(text)-len(rest))
		case strings.HasPrefix(key, assignedPrefix):
			if !hasQuotes {
				rest = afterResources(rest, assignedPrefix)
			}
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
