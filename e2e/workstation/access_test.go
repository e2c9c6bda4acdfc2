//go:build e2e

package workstation_test

import (
	"encoding/base64"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestAnotherUserCannotUseTheLab(t *testing.T) {
	suite.Watch(t)
	// The checkout may be in a home that nobody else can enter.
	public, err := os.MkdirTemp("/tmp", "b7lab-public-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(public)) })
	require.NoError(t, os.Chmod(public, 0o755))
	expect(t, 0, command(t, "install", "--mode=755", suite.Checkout("bin", "b7lab"), public))
	asNobody := func(args ...string) *exec.Cmd {
		cmd := command(t, suite.AsRoot(slices.Concat([]string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "env", "LC_ALL=C"}, args)...)...)
		cmd.Dir = public
		return cmd
	}

	for _, line := range []string{"env", "status", "exec -- id", "fault bmc-kill host-0", "console host-0", "logs dhcp", "down"} {
		out := expect(t, 1, asNobody(slices.Concat([]string{"./b7lab", "--name", suite.LabName}, strings.Fields(line))...))
		assert.Contains(t, out, "belongs to another user", line)
	}
	dir := filepath.Dir(suite.Lab().Kubeconfig())
	files := strings.Fields(expect(t, 0, command(t, suite.AsRoot("find", dir, suite.Lab().LogDir(), "-maxdepth", "5", "(",
		"-name", "kubeconfig", "-o", "-name", "*.key", "-o", "-name", "*.pem", "-o", "-name", "console-*.log", ")", "-type", "f")...)))
	require.Contains(t, files, suite.Lab().Kubeconfig())
	require.Greater(t, len(files), 4, "each VM has a key and a console")
	for _, file := range files {
		assert.Contains(t, expect(t, 1, asNobody("cat", file)), "Permission denied")
	}
	const connect = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"
	expect(t, 0, command(t, "/usr/bin/python3", "-c", connect, filepath.Join(dir, "control.sock")))
	assert.Contains(t, expect(t, 1, asNobody("/usr/bin/python3", "-c", connect, filepath.Join(dir, "control.sock"))), "PermissionError")

	// Anyone can reach the API server's port, and gets nothing there without the kubeconfig.
	config, err := suite.Lab().RESTConfig(t.Context())
	require.NoError(t, err)
	owner, err := client.New(config, client.Options{})
	require.NoError(t, err)
	stranger, err := client.New(rest.AnonymousClientConfig(config), client.Options{Mapper: owner.RESTMapper()})
	require.NoError(t, err)
	err = stranger.List(t.Context(), &corev1.SecretList{})
	assert.True(t, apierrors.IsForbidden(err), "%v", err)
}

func TestCollectLeavesOutSecrets(t *testing.T) {
	suite.Watch(t)
	password, err := base64.StdEncoding.DecodeString(kubectl(t, "get", "secret/host-1-bmc", "--output=jsonpath={.data.password}"))
	require.NoError(t, err)
	// A leak of the user's own making, in a log that the invariants do not search.
	require.NoError(t, os.WriteFile(filepath.Join(suite.Lab().LogDir(), "own.log"), append([]byte("leak:"), password...), 0o600))

	archive := filepath.Join(t.TempDir(), "support.tar.gz")
	suite.B7lab(t, 0, "collect", "-o", archive)
	names := expect(t, 0, command(t, "tar", "-tzf", archive))
	for _, name := range []string{"logs/bmc-host-1.log", "logs/mgmt-pods.log", "mgmt/physicalhosts.json", "status.json"} {
		assert.Contains(t, names, name)
	}
	assert.NotContains(t, names, "missing.txt")
	content := expect(t, 0, command(t, "tar", "-xzOf", archive))
	for text, wanted := range map[string]bool{"leak:[secret]": true, string(password): false, "client-key-data": false, "PRIVATE KEY": false} {
		assert.Equal(t, wanted, strings.Contains(content, text), text)
	}
}
