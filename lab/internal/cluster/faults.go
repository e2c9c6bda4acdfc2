package cluster

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// killScript kills the running containers of a name ($2) in a namespace ($1), by
// their IDs, and prints each when it is gone.
const killScript = `set -e
running() {
	tasks=$(ctr -n k8s.io tasks list) || exit
	echo "$tasks" | grep -q "^$1 .*RUNNING"
}
ids=$(ctr -n k8s.io containers list -q "labels.\"io.kubernetes.pod.namespace\"==$1,labels.\"io.kubernetes.container.name\"==$2")
for id in $ids; do
	running "$id" || continue
	ctr -n k8s.io tasks kill --signal KILL "$id" >&2 || true # It may just have ended.
	for try in $(seq 300); do
		running "$id" || { echo "$id"; continue 2; }
		sleep 0.1
	done
	echo "the container $id is still running after $try checks" >&2
	exit 1
done
`

// The kubelet runs the API server only while its manifest is at apiServerManifest.
const (
	apiServerManifest = "/etc/kubernetes/manifests/kube-apiserver.yaml"
	apiServerDisabled = "/etc/kubernetes/kube-apiserver.yaml.parked"
)

// Kill ends a container without warning, and says whether it was running. The
// kubelet starts it again. It needs no API server.
func (c *Cluster) Kill(ctx context.Context, namespace, container string) (bool, error) {
	killed, err := c.script(ctx, killScript, namespace, container)
	return killed != "", err
}

// StopAPIServer kills the API server, and keeps the kubelet from starting it.
func (c *Cluster) StopAPIServer(ctx context.Context) error {
	if err := c.move(ctx, apiServerManifest, apiServerDisabled); err != nil {
		return err
	}
	_, err := c.Kill(ctx, "kube-system", "kube-apiserver")
	return err
}

// StartAPIServer undoes StopAPIServer, and does not wait.
func (c *Cluster) StartAPIServer(ctx context.Context) error {
	return c.move(ctx, apiServerDisabled, apiServerManifest)
}

func (c *Cluster) move(ctx context.Context, from, to string) error {
	_, err := c.script(ctx, `[ -e "$2" ] || mv "$1" "$2"`, from, to)
	return err
}

// script runs a shell script in the node, and returns its standard output.
func (c *Cluster) script(ctx context.Context, script string, args ...string) (string, error) {
	var out, stderr strings.Builder
	err := c.node.CommandContext(ctx, "sh", append([]string{"-c", script, "sh"}, args...)...).SetStdout(&out).SetStderr(&stderr).Run()
	if err != nil {
		return "", fmt.Errorf("a command in the node of %s failed: %s", c.Name, cmp.Or(strings.TrimSpace(stderr.String()), cmp.Or(ctx.Err(), err).Error()))
	}
	return out.String(), nil
}

// LogPattern matches the log files of a namespace's containers, past and present.
func (c *Cluster) LogPattern(namespace string) string {
	return filepath.Join(c.podLogs(), namespace+"_*", "*", "*.log")
}

func (c *Cluster) podLogs() string { return c.paths.In(c.Name + "-pod-logs") }
