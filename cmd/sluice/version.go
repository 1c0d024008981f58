package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/schemas"
)

func init() { register(groupOperate, versionCommand) }

// version is set when a release is built. Other builds have their module's.
var version string

func versionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Show the version of this program and of its data format",
		Example: "  sluice version",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			shown := version
			if build, ok := debug.ReadBuildInfo(); ok && shown == "" {
				shown = build.Main.Version
			}
			_, err := fmt.Fprintf(a.stdout, "sluice %s, data format %d, %s %s/%s\n", shown, schemas.FormatVersion,
				runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return err
		},
	}
}
