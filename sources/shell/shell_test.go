package shell_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas/site"
	"github.com/sluice-hpc/sluice/sources/shell"
)

// overSSH returns a shell whose ssh is a script. Its sixth argument is the remote command.
func overSSH(t *testing.T, script string) *shell.Shell {
	path := filepath.Join(t.TempDir(), "ssh")
	require.NoError(t, os.WriteFile(path, []byte("#!/bin/sh\n"+script), 0o700))
	return shell.New(site.Access{
		SSH: "robot@127.0.0.1", Commands: map[string]string{"ssh": path, "sacct": "/opt/slurm/bin/sacct"},
	})
}

func sh(script string) shell.Command { return shell.Command{Name: "sh", Args: []string{"-c", script}} }

func TestArgumentsAndEnvironmentArriveIntact(t *testing.T) {
	t.Setenv("SLUICE_NATS_URL", "secret")
	args := []string{"a b", "it's", "$HOME;`id`", "", "*", "two\nlines"}
	command := sh(`printf '%s|' "$FORMAT$SLUICE_NATS_URL" "$@"`)
	command.Args, command.Env = append(append(command.Args, "sh"), args...), []string{"FORMAT=%s"}
	for name, s := range map[string]*shell.Shell{
		"local": shell.New(site.Access{}),
		"exec":  shell.New(site.Access{Exec: []string{"env", "-u", "FORMAT"}}),
		"ssh":   overSSH(t, `exec sh -c "$6"`),
	} {
		out, err := s.Output(t.Context(), command)
		require.NoError(t, err, name)
		assert.Equal(t, "%s|"+strings.Join(args, "|")+"|", string(out), name)
	}
}

func TestPlainArgumentsAreNotQuoted(t *testing.T) {
	out, err := overSSH(t, `echo "$6"`).Output(t.Context(),
		shell.Command{Name: "sacct", Args: []string{"--format=JobID,End", "-S", "uts5"}})
	require.NoError(t, err)
	assert.Equal(t, "/opt/slurm/bin/sacct --format=JobID,End -S uts5\n", string(out))
}

func TestFailuresNameTheirCause(t *testing.T) {
	local, unreadable := shell.New(site.Access{}), errors.New("unreadable")
	refuse := func(io.Reader) error { return unreadable }

	_, err := local.Stream(t.Context(), sh("echo no database >&2; exit 1"), refuse)
	require.EqualError(t, err, "sh: exit status 1: no database")
	_, err = local.Stream(t.Context(), shell.Command{Name: "yes"}, refuse)
	require.ErrorIs(t, err, unreadable)
	_, err = local.Output(t.Context(), sh("echo half; kill -9 $$"))
	require.ErrorContains(t, err, "killed")
	_, err = overSSH(t, "exit 255").Output(t.Context(), sh("true"))
	require.ErrorIs(t, err, shell.ErrUnreachable)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = local.Output(ctx, sh("sleep 1000 & sleep 1000"))
	require.ErrorIs(t, err, context.DeadlineExceeded)
}
