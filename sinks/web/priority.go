package web

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

// This file puts rows of the fair-share report into words.

// noFactor explains each reason that the report gives for an unknown factor.
var noFactor = map[string]string{
	"some_accounts_only": "The ledger has only some of this cluster's accounts, so nobody's share of it is known.",
	"no_shares": "The cluster's shares are not known. The scraper takes them from sacctmgr, " +
		"and “sluice rates add --cluster NAME --since DATE assoc.txt” from a file.",
	"some_associations_only": "Slurm shows sluice only some of the associations, as it does under PrivateData=users.",
	"priority_basic":         "The cluster runs priority/basic, which has no fair share.",
	"no_association":         "The scheduler gives no share here.",
	"hidden_runs":            "This share also depends on jobs that you may not see.",
	"usage_unknown":          "The billing of the cluster's jobs is not known.",
}

// standing is a user's or an account's recent use against their share.
type standing struct {
	// whose is "their" or "its".
	name, whose string
	// ratio is NaN if there is no share, or nobody has run anything.
	ratio float64
	// recovery is the day on which the ratio falls to 1 if nothing more runs, or empty if it never does.
	recovery string
}

// standingIn reads a row's columns that start with a prefix, and takes the name from the given column.
func standingIn(row view.Row, name, prefix, whose string) standing {
	s := standing{name: row[name].Text, whose: whose, ratio: row.Number(prefix + "usage_ratio")}
	if at := row.Time(prefix + "recovered_at"); !at.IsZero() {
		s.recovery = at.Format("2 Jan 2006")
	}
	return s
}

func (s standing) over() bool { return s.ratio > 1 }

// words compares the use with the share and, if it is over, says when that ends. Without a name it is empty.
func (s standing) words() string {
	used, recovers := "none of", ""
	switch {
	case s.name == "":
		return ""
	case s.over() && s.recovery == "":
		used, recovers = table.Figure(s.ratio)+" times", "; usage does not decay here, so only others' jobs lower that"
	case s.over():
		used, recovers = table.Figure(s.ratio)+" times", "; with no more jobs, it recovers on "+s.recovery
	case s.ratio > 0:
		used = table.Percent(s.ratio) + " of"
	}
	return fmt.Sprintf("%s has used %s %s share%s.", s.name, used, s.whose, recovers)
}

// describePriority says why the priority of a row is what it is, and when it recovers.
func describePriority(row view.Row) view.Sentence {
	own, account := standingIn(row, "user", "", "their"), standingIn(row, "deciding_account", "account_", "its")
	subject := own.name + " in " + joinNonEmpty(" on ", row["account"].Text, row["partition"].Text)
	if own.name == "" {
		own = standingIn(row, "account", "", "its")
		if subject = own.name; account.name == own.name {
			account = standing{}
		}
	} else if factor := row.Number("factor"); factor >= 0 {
		subject += " (factor " + table.Figure(factor) + ")"
	}
	if account.name != "" {
		account.name = "The account " + account.name
	}
	say := func(tone view.Tone, verdict string, reasons ...string) view.Sentence {
		return view.Sentence{Lead: subject + " " + verdict + ".", Text: joinNonEmpty(" ", reasons...), Tone: tone}
	}
	switch {
	case row["reason"].Text != "":
		return say(view.Faint, "has no known priority", noFactor[row["reason"].Text])
	case row.Number("share") == 0:
		return say(view.Warn, "has no shares, and so goes last")
	case own.over() && account.over():
		return say(view.Warn, "is held back by "+own.whose+" own use and the account's", own.words(), account.words())
	case account.over():
		return say(view.Warn, "is held back by the account's use", account.words(), own.words())
	case own.over():
		return say(view.Warn, "is held back by "+own.whose+" own use", own.words(), account.words())
	}
	return say(view.Good, "is within "+own.whose+" share", own.words(), account.words())
}

// worstFirst sorts rows by how far they are over their share, which is where a reader looks for the cause.
func worstFirst(rows []view.Row) {
	slices.SortStableFunc(rows, func(a, b view.Row) int {
		return cmp.Or(cmp.Compare(b.Number("usage_ratio"), a.Number("usage_ratio")),
			cmp.Compare(b.Number("account_usage_ratio"), a.Number("account_usage_ratio")))
	})
}
