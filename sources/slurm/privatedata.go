package slurm

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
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

// keepsPrivate reports whether the output of `show config` lists a kind of data under PrivateData.
func keepsPrivate(config, kind string) bool {
	return slices.ContainsFunc(privateData.FindAllString(config, -1), func(line string) bool {
		return strings.Contains(line, kind)
	})
}

// markIfHidden takes the root out of a tree that PrivateData=users has cut short, since a tree without its root is
// known to be partial. Older releases show it to a coordinator.
func (c *controller) markIfHidden(ctx context.Context, tree *schemas.Associations) {
	isRootUser := func(a *schemas.Association) bool { return a.User == "root" }
	if tree == nil || slices.ContainsFunc(tree.Associations, isRootUser) {
		return
	}
	// A failure leaves the tree as it is.
	config, _ := c.shell.Output(ctx, commandOf("sacctmgr show config"))
	if keepsPrivate(string(config), "users") {
		tree.Associations = slices.DeleteFunc(tree.Associations, func(a *schemas.Association) bool {
			return a.Account == rootAccount && a.User == ""
		})
	}
}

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
	if !keepsPrivate(config, "jobs") {
		return false, privateData.MatchString(config)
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
