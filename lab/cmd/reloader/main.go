// Command reloader takes the manager's place in its pod while Tilt runs, and runs
// each new build of the manager with the pod's arguments.
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/beskar7-lab/beskar7/lab/internal/workstation/reload"
)

// readyURL is that of the pod's own readiness probe.
const readyURL = "http://127.0.0.1:8081/readyz"

func main() {
	pod, err := os.Hostname()
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	reload.Runner{Directory: reload.InPod, Pod: pod, Command: command, Ready: ready, Log: os.Stderr}.Run(ctx)
}

func command(program string) []string {
	args := os.Args[1:]
	if len(args) == 0 || args[0] != reload.DebugFlag {
		return slices.Concat([]string{program}, args)
	}
	// A forwarded connection is root's, and so not the same user's.
	return slices.Concat([]string{
		reload.InPod.Path(reload.DelveProgram), "exec", program, "--headless", "--continue", "--accept-multiclient",
		fmt.Sprintf("--listen=127.0.0.1:%d", reload.DelvePort), "--only-same-user=false", "--check-go-version=false", "--",
	}, args[1:])
}

func ready(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, readyURL, nil)
	if err != nil {
		return false
	}
	answer, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer answer.Body.Close()
	return answer.StatusCode == http.StatusOK
}
