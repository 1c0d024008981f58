package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/table"
	"github.com/sluice-hpc/sluice/sinks/web"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

func init() { register(groupOperate, tokenCommand) }

func tokenCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print a token that opens the dashboard and the API",
		Long: "Alone, this prints the administrator's token, which sees every job. That is SLUICE_HTTP_TOKEN, or\n" +
			"else the data folder's http/token. To replace it, delete that file and restart the server.\n\n" +
			"With --person or --login, it makes a token that sees only what that person may, and prints it once.\n" +
			"Run it on the data folder that the server uses.",
		Example: "  sluice token\n  sluice token --link http://" + web.DefaultAddr +
			"\n  sluice token --person \"Ada Lovelace\"",
		Args: cobra.NoArgs,
	}
	link := command.Flags().String("link", "", "print a link that signs in to the server at this `URL`")
	holder := holderFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		personal, err := holder.given(command)
		if err != nil {
			return err
		}
		config, err := a.readHTTPConfig(command.Context())
		if err != nil {
			return err
		}
		var token string
		if personal {
			token, err = a.issueToken(command.Context(), config.Access, holder)
		} else if err = config.Access.EnsureToken(); err == nil {
			token = config.Access.Token
		}
		if err != nil {
			return err
		}
		if *link != "" {
			token = web.SignInLink(*link, token)
		}
		_, err = fmt.Fprintln(a.stdout, token)
		return err
	}
	command.AddCommand(tokenListCommand(a), tokenRevokeCommand(a))
	return command
}

// tokenHolder is the values of --person and --login.
type tokenHolder struct{ person, login string }

func holderFlags(command *cobra.Command) *tokenHolder {
	h := new(tokenHolder)
	command.Flags().StringVar(&h.person, "person", "", "for the person of this `name` in the people list")
	command.Flags().StringVar(&h.login, "login", "", "for this `login`, if the people list gives it to nobody")
	return h
}

// given refuses an empty name, which a script's unset variable must not turn into the administrator's token.
func (h *tokenHolder) given(command *cobra.Command) (bool, error) {
	h.person, h.login = strings.TrimSpace(h.person), strings.TrimSpace(h.login)
	if command.Flags().Changed("person") && h.person == "" || command.Flags().Changed("login") && h.login == "" {
		return false, usageError(errors.New("--person and --login need a name"))
	}
	return *h != tokenHolder{}, nil
}

func (a *app) issueToken(ctx context.Context, access auth.Access, holder *tokenHolder) (string, error) {
	secret, token, err := access.IssueToken(holder.person, holder.login)
	if err != nil {
		return "", err
	}
	fmt.Fprintf(a.stderr, "This token is shown only now. `sluice token revoke %s` ends it.\n", token.ID)
	if holder.person == "" || !a.hasLedger() {
		return secret, nil
	}
	// The token is good without the ledger, so a failure costs only the warning.
	if reader, err := a.dashboardReader(ctx); err == nil {
		if listing, err := reader.Listing(ctx, holder.person); err == nil && !listing.Listed() {
			fmt.Fprintf(a.stderr, "The people list has nobody named %q, so it gives this token no jobs. "+
				"`sluice people list` shows the names.\n", holder.person)
		}
	}
	return secret, nil
}

func tokenListCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List the personal tokens", Example: "  sluice token list", Args: cobra.NoArgs,
	}
	format := outputFlag(command)
	command.RunE = func(*cobra.Command, []string) error {
		tokens, err := auth.Access{DataDir: a.dataDir}.PersonalTokens()
		if err != nil {
			return err
		}
		var rows [][]table.Cell
		for _, t := range tokens {
			rows = append(rows,
				[]table.Cell{table.Text(t.ID), table.Text(t.Person), table.Text(t.Login), table.Time(t.Created)})
		}
		return format.write(a.stdout, table.Of([]string{"id", "person", "login", "created"}, rows))
	}
	return command
}

func tokenRevokeCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:     "revoke [ID...]",
		Short:   "End personal tokens, and the sign-ins made with them",
		Long:    "Revoke ends the tokens of some ids, or all of a person's. A running server refuses them at once.",
		Example: "  sluice token --person \"Alan Turing\"\n  sluice token revoke --person \"Alan Turing\"",
	}
	holder := holderFlags(command)
	command.RunE = func(command *cobra.Command, ids []string) error {
		byHolder, err := holder.given(command)
		if err != nil || byHolder == (len(ids) > 0) {
			return cmp.Or(err, usageError(errors.New("give the ids of tokens, or else --person or --login")))
		}
		access := auth.Access{DataDir: a.dataDir}
		tokens, err := access.PersonalTokens()
		if err != nil {
			return err
		}
		tokens = slices.DeleteFunc(tokens, func(t auth.PersonalToken) bool {
			held := t.Person != "" && t.Person == holder.person || t.Login != "" && t.Login == holder.login
			return !held && !slices.Contains(ids, t.ID)
		})
		for _, t := range tokens {
			if err := access.Revoke(t); err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Revoked the token %s of %s.\n", t.ID, oneLine(cmp.Or(t.Person, t.Login)))
			ids = slices.DeleteFunc(ids, func(id string) bool { return id == t.ID })
		}
		if len(tokens) == 0 || len(ids) > 0 {
			return fmt.Errorf("there is no token for %q; `sluice token list` shows them",
				cmp.Or(strings.Join(ids, ", "), holder.person, holder.login))
		}
		return nil
	}
	return command
}
