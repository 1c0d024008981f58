package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/web"
)

func init() { register(groupOperate, tokenCommand) }

func tokenCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print the token that opens the dashboard, the API and the metrics",
		Long: "The token is SLUICE_HTTP_TOKEN, or else the one in the data folder's http/token, which is generated\n" +
			"on first use. Whoever has it sees every job. To replace it, delete that file and restart the server.",
		Example: "  sluice token\n  sluice token --link http://" + web.DefaultAddr,
		Args:    cobra.NoArgs,
	}
	link := command.Flags().String("link", "", "print a link that signs in to the server at this `URL`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		config, err := readHTTPConfig(command.Context())
		if err != nil {
			return err
		}
		if err := config.Access.EnsureToken(a.dataDir); err != nil {
			return err
		}
		printed := config.Access.Token
		if *link != "" {
			printed = web.SignInLink(*link, printed)
		}
		_, err = fmt.Fprintln(a.stdout, printed)
		return err
	}
	return command
}
