package main

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/web"
)

func init() { register(groupOperate, tokenCommand) }

func tokenCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "token",
		Short: "Print the token that opens the dashboard, the API and the metrics",
		Long: "The token is SLUICE_HTTP_TOKEN, or else the one in the data folder's http/token, which is generated on\n" +
			"first use. Whoever has it sees every job. To replace it, delete that file and restart the server.",
		Example: "  sluice token\n  sluice token --link http://" + defaultHTTPAddr,
		Args:    cobra.NoArgs,
	}
	link := command.Flags().String("link", "", "print a link that signs in to the server at this `URL`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		settings, err := readHTTPSettings(command.Context())
		if err != nil {
			return err
		}
		token, err := a.httpToken(settings)
		if err != nil {
			return err
		}
		if *link != "" {
			token = web.SignInLink(strings.TrimSuffix(*link, "/"), token)
		}
		_, err = fmt.Fprintln(a.stdout, token)
		return err
	}
	return command
}

func (a *app) httpToken(settings httpSettings) (string, error) {
	if settings.Access.Token != "" {
		return settings.Access.Token, nil
	}
	dir, err := a.dataDir()
	if err != nil {
		return "", err
	}
	token, err := web.StoredToken(filepath.Join(dir, "http"))
	if err != nil {
		return "", fmt.Errorf("%w; or give the token in SLUICE_HTTP_TOKEN", err)
	}
	return token, nil
}
