package slurm

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/sources/shell"
)

// HiddenByPrivateData stands in for a list of accounts where Slurm may be
// showing the scraper only some of the jobs.
const HiddenByPrivateData = "(those that PrivateData shows)"

// visibility is how much of the cluster the scraper's login sees.
type visibility struct {
	firstUser string
	manyUsers bool

	askedAt time.Time
	// known is whether the cluster said if it hides jobs from this login.
	known, hidden bool
}

func (s *visibility) saw(user string) {
	if s.firstUser == "" {
		s.firstUser = strings.Clone(user)
	}
	s.manyUsers = s.manyUsers || user != s.firstUser
}

// Scope returns nothing if sacct shows the whole cluster. Where Slurm's
// settings cannot be read, it takes the jobs of two users as the proof.
func (s *Sacct) Scope(ctx context.Context) []string {
	if s.dialect != nil && time.Since(s.visibility.askedAt) > time.Hour {
		ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
		defer cancel()
		if hidden, known := s.jobsAreHidden(ctx); known {
			s.visibility.hidden, s.visibility.known = hidden, true
		}
		s.visibility.askedAt = time.Now()
	}
	if s.visibility.hidden || !s.visibility.known && !s.visibility.manyUsers {
		return []string{HiddenByPrivateData}
	}
	return nil
}

var (
	privateData = regexp.MustCompile(`(?m)^PrivateData\s*=.*`)
	slurmUser   = regexp.MustCompile(`(?m)^SlurmUser\s*= *([^\s(]+)`)
	loginName   = regexp.MustCompile(`uid=\d+\(([\w.@-]+)\)`)
)

func (s *Sacct) jobsAreHidden(ctx context.Context) (hidden, known bool) {
	ask := func(name string, args ...string) string {
		// A failure leaves the question open, as a refusal does.
		output, _ := s.shell.Output(ctx, shell.Command{Name: name, Args: args})
		return string(output)
	}
	config := ask("sacctmgr", "show", "config")
	if !privateData.MatchString(config) {
		config = ask("scontrol", "show", "config")
	}
	settings := privateData.FindAllString(config, -1)
	if !slices.ContainsFunc(settings, func(line string) bool { return strings.Contains(line, "jobs") }) {
		return false, len(settings) > 0
	}
	login := loginName.FindStringSubmatch(ask("id"))
	if login == nil {
		return true, true
	}
	if owner := slurmUser.FindStringSubmatch(config); login[1] == "root" || owner != nil && owner[1] == login[1] {
		return false, true
	}
	level := ask("sacctmgr", "-P", "show", "user", login[1], "format=User,AdminLevel")
	return !strings.Contains(level, login[1]+"|Operator") && !strings.Contains(level, login[1]+"|Admin"), true
}
