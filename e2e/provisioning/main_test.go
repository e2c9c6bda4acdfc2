//go:build e2e

// Package provisioning_test takes real VMs through the provider's whole cycle.
// What happened to a server is read from the lab, never from the provider.
package provisioning_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/e2e-framework/pkg/env"
	"sigs.k8s.io/e2e-framework/pkg/envconf"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

// hosts are as many as two cores can boot at once.
var hosts = []string{"host-0", "host-1"}

var (
	environment = env.New()
	theLab      = suite.Lab()
	kube        client.WithWatch
)

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	status := environment.Setup(startLab).Run(m)
	// Not a Finish step, whose failure would go unreported.
	if err := theLab.Down(context.Background()); err != nil {
		fmt.Println(err)
		status = 1
	}
	os.Exit(status)
}

func startLab(ctx context.Context, config *envconf.Config) (context.Context, error) {
	if err := suite.Start(ctx, lab.Config{Hosts: len(hosts)}); err != nil {
		return ctx, err
	}
	config.WithKubeconfigFile(theLab.Kubeconfig())
	rest, err := theLab.RESTConfig(ctx)
	if err := errors.Join(err, infrav1.AddToScheme(scheme.Scheme), clusterv1.AddToScheme(scheme.Scheme)); err != nil {
		return ctx, err
	}
	rest.QPS = -1
	kube, err = client.NewWithWatch(rest, client.Options{})
	return ctx, err
}
