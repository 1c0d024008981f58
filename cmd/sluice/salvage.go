package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/pipeline/backup"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func init() { register(groupOperate, salvageCommand) }

func salvageCommand(a *app) *cobra.Command {
	command := &cobra.Command{
		Use:   "salvage FILE",
		Short: "Rebuild streams that have lost messages, from the ledger",
		Long: "Salvage takes what is left of the streams, and gives them back from the database the messages that\n" +
			"they have lost. It first saves the result as a backup in a new FILE. Only then does it replace the\n" +
			"streams, and fill the ledger from them. Stop scrapers, imports and workers until it is done.\n" +
			"If it is interrupted after it prints \"Saved\", restore FILE into a new data folder.",
		Example: "  sluice salvage /backups/sluice-salvaged.zip",
		Args:    cobra.ExactArgs(1),
	}
	acceptLoss := command.Flags().Bool("accept-loss", false, "go on although some messages may be in neither store")
	command.RunE = func(command *cobra.Command, args []string) error {
		ctx := command.Context()
		salvage, err := a.stores().PlanSalvage(ctx)
		if err != nil {
			return err
		}
		incomplete := salvage.Incomplete()
		if incomplete != nil && !*acceptLoss {
			return fmt.Errorf("nothing was changed, because some data may be in neither store:\n%w\n"+
				"Restore a backup into a new data folder, or salvage with --accept-loss "+
				"and then import your files again",
				incomplete)
		}
		err = a.saveBackup(args[0], func(w io.Writer) (backup.Manifest, error) { return salvage.Write(ctx, w) })
		if err != nil {
			return err
		}
		err = withArchive(args[0], func(archive *backup.Archive) error {
			return a.stores().Replace(ctx, salvage, archive)
		})
		if err != nil {
			return err
		}
		a.printSalvage(salvage)
		if incomplete != nil {
			fmt.Fprintln(a.stdout, "Some data may be gone, and figures may be wrong until it is back. Scrapers will\n"+
				"fetch their history again. Import your files again, and load again any site file, rates, people\n"+
				"or awards that `sluice history` lacks.")
		}
		return a.catchUp(ctx)
	}
	return command
}

func (a *app) printSalvage(salvage *backup.Salvage) {
	for _, remains := range []*backup.Remains{salvage.Jobs, salvage.Rates} {
		if len(remains.Rebuilt) > 0 {
			fmt.Fprintf(a.stdout, "%s: rebuilt %s from the database\n", remains.Stream, remains.Rebuilt)
		}
		if len(remains.Displaced) > 0 {
			fmt.Fprintf(a.stdout, "%s: moved the newer %s to the end\n", remains.Stream, remains.Displaced)
		}
		if len(remains.Gone) > 0 {
			fmt.Fprintf(a.stdout, "%s: gave up %s\n", remains.Stream, remains.Gone)
		}
	}
	table.Prose.Fprintf(a.stdout, "Salvaged the streams; the database gave back %d runs\n", salvage.Runs)
}
