//go:build e2e

package workstation_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/e2e-framework/pkg/envconf"
	"sigs.k8s.io/e2e-framework/pkg/features"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
)

func TestAnotherUserCannotUseTheLab(t *testing.T) {
	// The checkout may be in a home that nobody else can enter.
	public, err := os.MkdirTemp("/tmp", "b7lab-public-")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, os.RemoveAll(public)) })
	require.NoError(t, os.Chmod(public, 0o755))
	run(t, "install", "--mode=755", suite.Checkout("bin", "b7lab"), public)
	failAsNobody := func(t *testing.T, args ...string) string {
		cmd := suite.Exec(t, asNobody(args...)...)
		cmd.Dir = public
		return suite.Run(t, 1, cmd)
	}
	testenv.Test(t, features.New("another user").Assess("gets no command, file or socket", func(ctx context.Context, t *testing.T, _ *envconf.Config) context.Context {
		for _, line := range []string{"env", "status", "exec -- id", "fault bmc-kill host-0", "console host-0", "logs dhcp", "down"} {
			assert.Contains(t, failAsNobody(t, strings.Fields("./b7lab --name "+suite.LabName+" "+line)...), "belongs to another user", line)
		}
		dir := filepath.Dir(suite.Lab().Kubeconfig())
		files := strings.Fields(run(t, suite.AsRoot("find", dir, suite.Lab().LogDir(), "-maxdepth", "5", "(",
			"-name", "kubeconfig", "-o", "-name", "*.key", "-o", "-name", "*.pem", "-o", "-name", "console-*.log", ")", "-type", "f")...))
		require.Contains(t, files, suite.Lab().Kubeconfig())
		require.Greater(t, len(files), 4, "each VM has a key and a console")
		for _, file := range files {
			assert.Contains(t, failAsNobody(t, "cat", file), "Permission denied")
		}
		connect := []string{"/usr/bin/python3", "-c", "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])", filepath.Join(dir, "control.sock")}
		run(t, connect...)
		assert.Contains(t, failAsNobody(t, connect...), "PermissionError")
		return ctx
	}).Assess("reaches the API server's port, and gets nothing there", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		mapper := cfg.Client().Resources().GetControllerRuntimeClient().RESTMapper()
		anonymous, err := client.New(rest.AnonymousClientConfig(cfg.Client().RESTConfig()), client.Options{Mapper: mapper})
		require.NoError(t, err)
		err = anonymous.List(ctx, &corev1.SecretList{})
		assert.True(t, apierrors.IsForbidden(err), "%v", err)
		return ctx
	}).Feature())
}

func TestCollectLeavesOutSecrets(t *testing.T) {
	testenv.Test(t, features.New("the support archive").Assess("has logs and no secret", func(ctx context.Context, t *testing.T, cfg *envconf.Config) context.Context {
		var secret corev1.Secret
		require.NoError(t, cfg.Client().Resources().Get(ctx, "host-1-bmc", cfg.Namespace(), &secret))
		password := string(secret.Data["password"])
		// The user leaks it into a log that the invariants do not search.
		require.NoError(t, os.WriteFile(filepath.Join(suite.Lab().LogDir(), "own.log"), []byte("leak:"+password), 0o600))

		archive := filepath.Join(t.TempDir(), "support.tar.gz")
		suite.B7lab(t, 0, "collect", "-o", archive)
		names := run(t, "tar", "-tzf", archive)
		for _, name := range []string{"logs/bmc-host-1.log", "logs/mgmt-pods.log", "mgmt/physicalhosts.json", "status.json"} {
			assert.Contains(t, names, name)
		}
		assert.NotContains(t, names, "missing.txt")
		content := run(t, "tar", "-xzOf", archive)
		for text, wanted := range map[string]bool{"leak:[secret]": true, password: false, "client-key-data": false, "PRIVATE KEY": false} {
			assert.Equal(t, wanted, strings.Contains(content, text), text)
		}
		return ctx
	}).Feature())
}
