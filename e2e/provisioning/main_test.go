//go:build e2e && long

// Package provisioning_test takes real VMs through the provider's whole cycle.
// What happened to a server is read from the lab, never from the provider.
package provisioning_test

import (
	"errors"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/kubernetes/scheme"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/e2e-framework/pkg/env"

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

func TestMain(m *testing.M) { suite.Main(m, lab.Config{Hosts: len(hosts)}) }

// connect comes first in each test.
func connect(t *testing.T) {
	suite.Start(t)
	ctrllog.SetLogger(logr.Discard())
	rest, err := theLab.RESTConfig(t.Context())
	require.NoError(t, errors.Join(err, infrav1.AddToScheme(scheme.Scheme), clusterv1.AddToScheme(scheme.Scheme)))
	rest.QPS = -1
	kube, err = client.NewWithWatch(rest, client.Options{})
	require.NoError(t, err)
}
