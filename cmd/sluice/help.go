package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-hpc/sluice/sinks/table"
)

// fitHelp has help fit a terminal of some width. With 0, it stays as it is written.
func fitHelp(root *cobra.Command, width int) {
	if width == 0 {
		return
	}
	const widestProse = 110
	cobra.AddTemplateFunc("width", func() int { return width })
	cobra.AddTemplateFunc("paragraph", func(text string) string {
		return table.Wrap(strings.ReplaceAll(text, "\n", " "), min(width, widestProse))
	})
	// A summary stands after its command's name, and goes on below itself.
	cobra.AddTemplateFunc("summary", func(text string, nameWidth int) string {
		margin := len("  ") + nameWidth + len(" ")
		return strings.TrimLeft(table.Wrap(strings.Repeat(" ", margin)+text, width), " ")
	})
	fit := strings.NewReplacer(
		".FlagUsages |", ".FlagUsagesWrapped width |", "{{.Short}}", "{{summary .Short .NamePadding}}",
		"{{. | trimTrailingWhitespaces}}", "{{paragraph .}}")
	root.SetUsageTemplate(fit.Replace(root.UsageTemplate()))
	root.SetHelpTemplate(fit.Replace(root.HelpTemplate()))
}
