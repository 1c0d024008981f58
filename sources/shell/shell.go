// Package shell runs a scheduler's commands: on this machine, through the
// system's ssh, or behind a prefix such as `docker exec`.
package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice-hpc/sluice/schemas/site"
)

// MaxOutputBytes bounds Output. It is five times `scontrol show node` for 50,000 nodes.
const MaxOutputBytes = 256 << 20

// ErrUnreachable means that ssh could not connect or log in.
var ErrUnreachable = errors.New("ssh failed")

// Shell runs commands for one cluster. It is safe for concurrent use.
type Shell struct {
	access   site.Access
	withheld []string
}

// New returns the shell that a cluster's entry in the site file describes. Commands do not inherit the variables of
// this process whose names start with one of the withheld prefixes, nor sluice's own, which hold credentials.
func New(access site.Access, withheld ...string) *Shell {
	return &Shell{access, slices.Concat(withheld, []string{"SLUICE_"})}
}

// Command is a program to run on the cluster.
type Command struct {
	// Name is looked up in the site file's `commands`, and else in the cluster's PATH.
	Name string
	// Args are quoted for ssh only where they need it. Restricted keys pass
	// quotes on literally, so prefer arguments that need none.
	Args []string
	// Env holds NAME=value pairs. Away from this machine they are set with env(1),
	// which a restricted key may refuse.
	Env []string
	// Unset names a variable that env(1) is to remove from the environment of a remote login.
	Unset string
}

// Stream runs a command and gives its standard output to read. It returns the
// end of standard error. An exit status of 0 proves little, since restricted
// keys print their refusal and succeed: read must recognise what it asked for.
func (s *Shell) Stream(ctx context.Context, command Command, read func(io.Reader) error) (stderr string, err error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	process := s.prepare(running, command)
	var messages tail
	process.Stderr = &messages
	stdout, err := process.StdoutPipe()
	if err == nil {
		err = process.Start()
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", command.Name, err)
	}
	// A grandchild that left the process group could keep the pipe open for ever.
	defer context.AfterFunc(running, func() { _ = stdout.Close() })()

	readErr := read(stdout)
	if readErr == nil {
		_, readErr = io.Copy(io.Discard, stdout)
	} else {
		// The grace lets a command that is failing by itself give its own reason.
		defer time.AfterFunc(time.Second, stop).Stop()
	}
	waitErr := process.Wait()
	exit, exited := errors.AsType[*exec.ExitError](waitErr)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case exited && s.access.SSH != "" && exit.ExitCode() == 255:
		err = ErrUnreachable
	case exited && running.Err() == nil:
		err = exit
	default:
		err = readErr
	}
	stderr = string(messages)
	if err == nil {
		return stderr, nil
	}
	if said := Excerpt(stderr); said != "" {
		return stderr, fmt.Errorf("%s: %w: %s", command.Name, err, said)
	}
	return stderr, fmt.Errorf("%s: %w", command.Name, err)
}

// Output runs a command and returns its standard output, login banner and all.
func (s *Shell) Output(ctx context.Context, command Command) ([]byte, error) {
	var output bytes.Buffer
	_, err := s.Stream(ctx, command, func(r io.Reader) error {
		size, err := output.ReadFrom(io.LimitReader(r, MaxOutputBytes+1))
		if size > MaxOutputBytes {
			return fmt.Errorf("more than %d MiB of output", MaxOutputBytes>>20)
		}
		return err
	})
	return output.Bytes(), err
}

// Variables runs a command, such as env or cat, and returns the NAME=value lines of its output.
func (s *Shell) Variables(ctx context.Context, command Command) (map[string]string, error) {
	output, err := s.Output(ctx, command)
	variables := map[string]string{}
	for line := range strings.Lines(string(output)) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		variables[name] = strings.Trim(value, `"`)
	}
	return variables, err
}

func (s *Shell) path(name string) string { return cmp.Or(s.access.Commands[name], name) }

func (s *Shell) prepare(ctx context.Context, command Command) *exec.Cmd {
	words := append([]string{s.path(command.Name)}, command.Args...)
	local := !s.access.IsRemote()
	if !local && command.Unset != "" {
		words = slices.Concat([]string{"env", "-u", command.Unset}, command.Env, words)
	} else if !local && len(command.Env) > 0 {
		words = slices.Concat([]string{"env"}, command.Env, words)
	}
	if s.access.SSH != "" {
		for i, word := range words {
			words[i] = quote(word)
		}
		// No terminal, which would mix the outputs, and no prompt, which nobody would answer.
		words = []string{s.path("ssh"), "-T", "-o", "BatchMode=yes", "--", s.access.SSH, strings.Join(words, " ")}
	}
	words = slices.Concat(s.access.Exec, words)
	process := exec.CommandContext(ctx, words[0], words[1:]...)
	process.Env = slices.DeleteFunc(os.Environ(), func(pair string) bool {
		return slices.ContainsFunc(s.withheld, func(prefix string) bool { return strings.HasPrefix(pair, prefix) })
	})
	if local {
		process.Env = append(process.Env, command.Env...)
	}
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	process.Cancel = func() error { return syscall.Kill(-process.Process.Pid, syscall.SIGKILL) }
	// ssh's ControlPersist leaves a process that keeps standard error open.
	process.WaitDelay = time.Second
	return process
}

var plainWord = regexp.MustCompile(`^[A-Za-z0-9%+,./:=@_-]+$`)

func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// tail keeps the end of what is written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	const kept = 16 << 10
	*t = append(*t, p...)
	*t = (*t)[max(0, len(*t)-kept):]
	return len(p), nil
}

// Excerpt returns the end of a command's output as one short line for an error
// message. The end is where the cause is, after any banner.
func Excerpt(output string) string {
	const kept = 400
	line := strings.Join(strings.Fields(output), " ")
	if len(line) > kept {
		line = "..." + line[len(line)-kept:]
	}
	return strings.ToValidUTF8(line, "?")
}
