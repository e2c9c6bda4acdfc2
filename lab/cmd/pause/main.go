// Command pause holds a pod's namespaces open until it is told to stop. The lab
// builds its own because it pulls no image from a registry.
package main

import (
	"os"
	"os/signal"
	"syscall"
)

func main() {
	// Makes the kernel reap the orphans of a pod that shares its PID namespace.
	signal.Ignore(syscall.SIGCHLD)
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGINT, syscall.SIGTERM)
	<-stop
}
