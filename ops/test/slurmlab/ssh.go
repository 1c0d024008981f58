package slurmlab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed/fixture"
	"github.com/sluice-hpc/sluice/schemas/site"
)

// SSH starts a real sshd on the lab's loopback, with a banner and in the time
// zone given. It returns how a site file logs in as a user whose key may run
// only the wrapper, which is the text of a script. Call it once for a lab.
func (l *Lab) SSH(user, zone, wrapper string) site.Access {
	l.tb.Helper()
	sshd, err := exec.LookPath("sshd")
	fixture.Require(l.tb, err == nil, "sshd")
	path := func(name string) string { return filepath.Join(l.Dir, "etc", name) }
	write := func(name, text string) {
		require.NoError(l.tb, os.WriteFile(path(name), []byte(strings.ReplaceAll(text, "ETC", path(""))), 0o755))
	}
	for _, key := range []string{"host_key", "robot_key"} {
		l.Run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path(key))
	}
	l.SetWrapper(wrapper)
	write("banner", "Authorised use only | JobID|State\n")
	write("authorized_keys", `restrict,command="ETC/wrapper" `+l.Run("cat", path("robot_key.pub")))
	write("known_hosts", "[127.0.0.1]:12222 "+l.Run("cat", path("host_key.pub")))
	write("sshd_config", fmt.Sprintf(`ListenAddress 127.0.0.1:12222
HostKey ETC/host_key
AuthorizedKeysFile ETC/authorized_keys
Banner ETC/banner
PidFile %s/run/sshd.pid
PasswordAuthentication no
StrictModes no
SetEnv SLURM_CONF=ETC/slurm.conf TZ=%s
`, l.Dir, zone))
	write("ssh_config", "Port 12222\nIdentityFile ETC/robot_key\nIdentitiesOnly yes\n"+
		"UserKnownHostsFile ETC/known_hosts\nKexAlgorithms curve25519-sha256\n")
	write("ssh", "#!/bin/sh\nexec "+l.Exec()+` ssh -F ETC/ssh_config "$@"`+"\n")
	l.Run("mkdir", "-p", "/run/sshd")
	l.Run(sshd, "-f", path("sshd_config"), "-E", filepath.Join(l.Dir, "log", "sshd.log"))
	l.Await("sshd", func() bool {
		_, err := os.Stat(filepath.Join(l.Dir, "run", "sshd.pid"))
		return err == nil
	})
	return site.Access{SSH: user + "@127.0.0.1", Commands: map[string]string{"ssh": path("ssh")}}
}

// SetWrapper replaces the script behind the key of SSH.
func (l *Lab) SetWrapper(script string) {
	require.NoError(l.tb, os.WriteFile(filepath.Join(l.Dir, "etc", "wrapper"), []byte(script), 0o755))
}
