// Command coredns is CoreDNS with only the plugins that kubeadm's Corefile names.
// The full program takes minutes longer to build, for the clouds' libraries.
package main

import (
	"github.com/coredns/coredns/coremain"
	_ "github.com/coredns/coredns/plugin/cache"
	_ "github.com/coredns/coredns/plugin/errors"
	_ "github.com/coredns/coredns/plugin/forward"
	_ "github.com/coredns/coredns/plugin/health"
	_ "github.com/coredns/coredns/plugin/kubernetes"
	_ "github.com/coredns/coredns/plugin/loadbalance"
	_ "github.com/coredns/coredns/plugin/loop"
	_ "github.com/coredns/coredns/plugin/metrics"
	_ "github.com/coredns/coredns/plugin/ready"
	_ "github.com/coredns/coredns/plugin/reload"
)

// The directive keeps the path of the checkout out of the program, so that every
// checkout builds the same bytes and shares the kubeadm image that holds them.
// -trimpath would do that too, but would compile Kubernetes' libraries a second time.
//
//line /coredns:1
func main() { coremain.Run() }
