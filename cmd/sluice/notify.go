package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/ops/service"
	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sinks/audit"
	"github.com/sluice-hpc/sluice/sinks/notify"
	"github.com/sluice-hpc/sluice/sinks/web"
)

func init() { register(groupOperate, notifyCommand) }

func notifyCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "notify",
		Short: "List the notices that are due, or send them",
		Long: "The rules are under notices in the site file. Mail leaves by SLUICE_SMTP_URL, and the\n" +
			"administrators' messages also by SLUICE_WEBHOOK_URL. Nothing is sent without --send, or twice.",
		Example: "  sluice notify\n  sluice notify --config site.yaml --show",
		Args:    cobra.NoArgs,
	}
	flags, format := command.Flags(), outputFlag(command)
	var options notify.Options
	flags.BoolVar(&options.Send, "send", false, "send what is due")
	flags.BoolVar(&options.Write, "show", false, "print each message in full")
	flags.BoolVar(&options.Resend, "resend", false, "send again the messages that a server never confirmed")
	all := flags.Bool("all", false, "also list the notices that were sent, and are in their quiet time")
	command.MarkFlagsMutuallyExclusive("show", "output")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		siteFile, err := a.site()
		if err != nil {
			return err
		}
		if len(siteFile.Notices.Rules) == 0 && !options.Send {
			fmt.Fprintln(a.stderr, "No site file has rules for notices, so this tries every rule at its defaults.")
			siteFile.Notices.Rules = site.AllNoticeRules()
		}
		notices, err := a.notices(ctx, siteFile.Notices, options.Send)
		if err != nil {
			return err
		}
		deliveries, failures := notices.Pass(ctx, options)
		deliveries = slices.DeleteFunc(deliveries, func(d notify.Delivery) bool {
			return d.Earlier && !*all && d.State != notify.Unconfirmed
		})
		if options.Write {
			a.printMessages(deliveries)
		} else if deliveries != nil || failures == nil {
			err = format.write(a.stdout, notify.Table(deliveries))
		}
		if !options.Send && len(deliveries) > 0 {
			fmt.Fprintln(a.stderr, "Nothing was sent. --send sends what is due.")
		}
		return errors.Join(err, failures)
	}
	return command
}

func (a *app) printMessages(deliveries []notify.Delivery) {
	for _, d := range deliveries {
		if d.Message.Body == "" {
			continue
		}
		fmt.Fprintf(a.stdout, "To: %s\nSubject: %s\n", oneLine(cmp.Or(d.To, "(no address)")), d.Message.Subject)
		for _, file := range d.Message.Files {
			fmt.Fprintln(a.stdout, "Attachment:", file.Name)
		}
		fmt.Fprintf(a.stdout, "\n%s\n", d.Message.Body)
	}
}

// notices reads the environment's settings for notices. toSend makes sure that some can be sent.
func (a *app) notices(ctx context.Context, settings site.Notices, toSend bool) (*service.Notices, error) {
	var env struct {
		Channels  notify.Config
		ServerURL string `env:"SERVER_URL"`
	}
	if err := readEnvironment(ctx, &env); err != nil {
		return nil, err
	}
	settings.URL = cmp.Or(settings.URL, env.ServerURL, "http://"+web.DefaultAddr)
	channels, err := env.Channels.Open(settings.From)
	if err == nil && toSend {
		err = channels.CheckReady(settings)
	}
	return &service.Notices{
		Stores: a.stores(), Settings: settings, Channels: channels,
		Check: func(ctx context.Context, skip ...string) ([]audit.Finding, error) {
			reader, err := a.currentReader(ctx)
			if err != nil {
				return nil, err
			}
			return a.audit(ctx, reader, audit.AllRuns, skip...)
		},
	}, usageError(err)
}

// noticeService returns the part of `run` that sends notices. It does nothing unless the site file says so.
func (a *app) noticeService(ctx context.Context, settings site.Notices) (func(context.Context) error, error) {
	if !settings.Send {
		return func(context.Context) error { return nil }, nil
	}
	notices, err := a.notices(ctx, settings, true)
	return func(ctx context.Context) error {
		notices.Run(ctx, cmp.Or(settings.Every.Duration(), time.Hour))
		return nil
	}, err
}
