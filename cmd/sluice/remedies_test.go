package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// filledIn stands for whatever a message puts into a command at run time.
const filledIn = "1"

var (
	quotedCommand = regexp.MustCompile("`sluice ([a-z-][^`]*)`|“sluice ([^”]+)”|<code>sluice ([^<]+)</code>")
	verb          = regexp.MustCompile(`%(\[\d\])?[sdqv]|\{\{.*?\}\}`)
	shellWord     = regexp.MustCompile(`'[^']*'|"[^"]*"|\S+`)
	// helpFields hold help, which may name a command without its arguments.
	helpFields = []string{"Short", "Long", "Help", "Summary"}
)

// TestEveryCommandInAMessageIsWhole reads every text in the tree. The acceptance tests also run those of faults.
func TestEveryCommandInAMessageIsWhole(t *testing.T) {
	root, checked := fixture.Root(t), 0
	check := func(path, text string, isHelp bool) {
		for _, match := range quotedCommand.FindAllStringSubmatch(verb.ReplaceAllString(text, filledIn), -1) {
			if err := checkCommandLine(match[1]+match[2]+match[3], isHelp); err != nil {
				t.Errorf("%s: %s: %v", path[len(root)+1:], match[0], err)
			}
			checked++
		}
	}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch extension := filepath.Ext(path); {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{"testdata", "test", ".git", "dist"}, entry.Name()):
			return fs.SkipDir
		case strings.Contains(entry.Name(), "_test.") || strings.HasSuffix(path, ".pb.go"):
		case extension == ".go":
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
			if err == nil {
				eachText(file, false, func(text string, isHelp bool) { check(path, text, isHelp) })
			}
			return err
		case slices.Contains([]string{".html", ".txt", ".yaml", ".sql", ".js"}, extension):
			text, err := os.ReadFile(path)
			check(path, string(text), false)
			return err
		}
		return nil
	}))
	assert.Greater(t, checked, 80)
}

func TestACommandThatCannotRunIsFound(t *testing.T) {
	for _, line := range []string{
		"frobnicate", "rates", "rates add", "rates infer", "undo", "usage --nope", "usage --by colour",
		"jobs --sort -colour", "forget", "import --cluster a", "awards lists",
	} {
		assert.Error(t, checkCommandLine(line, false), line)
	}
}

// eachText visits each string of a file, with its pieces joined.
func eachText(node ast.Node, isHelp bool, visit func(text string, isHelp bool)) {
	ast.Inspect(node, func(node ast.Node) bool {
		switch node := node.(type) {
		case *ast.KeyValueExpr:
			if key, ok := node.Key.(*ast.Ident); ok && slices.Contains(helpFields, key.Name) {
				eachText(node.Value, true, visit)
				return false
			}
		case *ast.BasicLit, *ast.BinaryExpr:
			visit(joined(node, func(piece ast.Node) { eachText(piece, isHelp, visit) }), isHelp)
			return false
		}
		return true
	})
}

// joined returns the text of a sum of strings, and hands any piece that is no literal to other.
func joined(node ast.Node, other func(ast.Node)) string {
	switch node := node.(type) {
	case *ast.BinaryExpr:
		return joined(node.X, other) + joined(node.Y, other)
	case *ast.BasicLit:
		text, _ := strconv.Unquote(node.Value)
		return text
	}
	other(node)
	return filledIn
}

// checkCommandLine returns why sluice would refuse some arguments on a ledger with several clusters.
func checkCommandLine(line string, isHelp bool) error {
	words := shellWord.FindAllString(line, -1)
	for i, word := range words {
		words[i] = strings.Trim(word, `'"`)
	}
	command, rest, err := newApp().rootCommand().Find(words)
	if err != nil {
		return err
	}
	isGroup := command.HasSubCommands() && !command.LocalNonPersistentFlags().HasFlags()
	command.InitDefaultHelpFlag()
	if err := command.ParseFlags(rest); err != nil || isHelp || command.Flags().Changed("help") {
		return err
	}
	if isGroup {
		return errors.New("it needs one of the commands under it")
	}
	if flag := command.Flags().Lookup("cluster"); flag != nil {
		if cluster, namesOne := flag.Value.(*clusterName); namesOne && cluster.required && !flag.Changed {
			return errors.New("it needs --cluster")
		}
	}
	if flag := command.Flags().Lookup("fields"); flag != nil {
		if fields, isReport := flag.Value.(parameterFlag); isReport {
			err = checkChoices(fields, func(name string) report.Parameter {
				return command.Flags().Lookup(name).Value.(parameterFlag).Parameter
			})
		}
	}
	return errors.Join(err, command.ValidateArgs(command.Flags().Args()), command.ValidateRequiredFlags(),
		command.ValidateFlagGroups())
}

func checkChoices(fields parameterFlag, parameter func(name string) report.Parameter) error {
	for name, values := range fields.values {
		choices := parameter(name).Choices
		if name == "sort" {
			choices = fields.Choices
		}
		for value := range strings.SplitSeq(strings.TrimPrefix(strings.Join(values, ","), "-"), ",") {
			if choices != nil && value != filledIn && !slices.Contains(choices, value) {
				return fmt.Errorf("--%s does not take %s", name, value)
			}
		}
	}
	return nil
}

func TestACommandInAMessageKeepsToThisLedger(t *testing.T) {
	t.Setenv("SLUICE_CONFIG", "site.yaml")
	a := newApp()
	a.env.DataDir, a.env.Config, a.env.NATS.URL = "/srv/my ledger", "site.yaml", "nats://user:secret@host"
	const want = "`sluice undo 2 --data-dir '/srv/my ledger' --nats-url URL` or `sacct`"
	assert.Equal(t, want, a.runnable("`sluice undo 2` or `sacct`"))
	assert.Equal(t, want, a.runnable(want))
}
