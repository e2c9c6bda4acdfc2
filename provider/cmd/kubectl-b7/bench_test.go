package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/filetest"
	"github.com/beskar7-lab/beskar7/provider/internal/testing/testenv"
)

// BenchmarkSheet runs the plugin that make build has made, and kubectl on the manifests that
// it prints. No manager runs, so nothing dials the addresses.
func BenchmarkSheet(b *testing.B) {
	const rows = 1000
	env := testenv.Start(b)
	dir, kubeconfig := b.TempDir(), env.Kubeconfig(b)
	run := func(program string, args ...string) (string, time.Duration) {
		cmd := exec.CommandContext(b.Context(), program, append(args, "--kubeconfig", kubeconfig, "--cache-dir", dir)...)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		began := time.Now()
		out, err := cmd.Output()
		require.NoError(b, err, &stderr)
		return string(out), time.Since(began)
	}
	sheet := []byte("Name,BMC Address,Boot MAC,Zone,Disk Serial\n")
	for i := range rows {
		sheet = fmt.Appendf(sheet, "server-%d,127.1.%d.%d,52:54:00:00:%02x:%02x,rack-%d,S%[1]d\n", i, i/256, i%256, i/256, i%256, i/40)
	}
	plugin := filepath.Join(env.Root, "bin", "kubectl-b7")
	enroll := []string{"enroll", "--credentials", "rack", "-f", filetest.Write(b, filepath.Join(dir, "rack.csv"), string(sheet))}
	manifests, _ := run(plugin, append(enroll, "--dry-run=client", "-o", "yaml")...)
	apply := []string{"apply", "-f", filetest.Write(b, filepath.Join(dir, "rack.yaml"), manifests)}

	create := func(program string, args []string) time.Duration {
		namespace := env.Namespace(b)
		require.NoError(b, env.Client.Create(b.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "rack", Annotations: map[string]string{infrav1.BMCAddressesAnnotation: "127.1.0.0/16"}},
			StringData: map[string]string{"username": "admin", "password": "unused"},
		}))
		out, took := run(program, append(args, "-n", namespace)...)
		require.Equal(b, rows, strings.Count(out, " created\n"))
		return took
	}
	var enrolling, applying time.Duration
	for b.Loop() {
		enrolling += create(plugin, enroll)
		applying += create(filepath.Join(env.Tools, "kubectl"), apply)
	}
	b.ReportMetric(enrolling.Seconds()/float64(b.N), "enroll-s")
	b.ReportMetric(applying.Seconds()/float64(b.N), "apply-s")
}
