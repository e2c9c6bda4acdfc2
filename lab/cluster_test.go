package lab

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/beskar7-lab/beskar7/lab/internal/control"
)

func TestEachClusterGetsItsOwnEndpointAndKeepsIt(t *testing.T) {
	taken := map[string]string{}
	for i := range endpointCount - 1 {
		name := fmt.Sprint("cluster-", i)
		address, err := chooseEndpoint(name, taken)
		require.NoError(t, err)
		require.NotContains(t, taken, address.String())
		assert.NotEqual(t, endpointAddress(0), address, "that one is Env's")
		assert.Less(t, address.As4()[3], byte(100), "the hosts start there")
		taken[address.String()] = name
	}
	for address, name := range taken {
		again, err := chooseEndpoint(name, taken)
		require.NoError(t, err)
		assert.Equal(t, address, again.String())
	}
	_, err := chooseEndpoint("one-more", taken)
	assert.ErrorContains(t, err, "delete a cluster")
}

func TestOSImage(t *testing.T) {
	plain := control.Description{Images: map[string]control.Image{"tiny": {URL: "t"}, "kubeadm": {URL: "k"}}}
	own := control.Description{Images: map[string]control.Image{"tiny": {URL: "t"}, "own": {URL: "o"}}}
	for _, test := range []struct {
		lab       control.Description
		wanted    OS
		url, fail string
	}{
		{plain, "", "t", ""},
		{plain, OSKubeadm, "k", ""},
		{plain, OSPreferred, "t", ""},
		{own, "", "t", ""},
		{own, OSPreferred, "o", ""},
		{own, OSOwn, "o", ""},
		{plain, OSOwn, "", "a lab file that has osImage"},
		{plain, OSDebian, "", "a lab file that has debianOS"},
		{plain, "ubuntu", "", `no OS "ubuntu"; choose one of: kubeadm, kubeadm-previous, tiny`},
	} {
		image, err := osImage(test.lab, test.wanted, OSTiny)
		if assert.Equal(t, test.url, image.URL, "%+v", test); test.fail != "" {
			assert.ErrorContains(t, err, test.fail)
		}
	}
}

func TestAMachineAndAClusterShareNoName(t *testing.T) {
	clusters := []clusterv1.Cluster{{}, {}}
	clusters[0].Name, clusters[1].Name = "single", "kube"
	clusters[1].Spec.ControlPlaneRef.Name = "kube"
	require.NoError(t, checkNameIsFree("single", false, clusters))
	require.NoError(t, checkNameIsFree("kube", true, clusters))
	require.ErrorContains(t, checkNameIsFree("single", true, clusters), "a single machine is named single; give another name")
	require.ErrorContains(t, checkNameIsFree("kube", false, clusters), "a Kubernetes cluster is named kube")
}

func TestAClusterNeedsRoomOnItsKindOfHost(t *testing.T) {
	description := control.Description{Hosts: make([]string, 201), Sim: 200}
	for cluster, want := range map[Cluster]string{
		{ControlPlanes: 1}: "",
		{ControlPlanes: 3, Workers: 96, Simulated: true}: "",
		{ControlPlanes: 3, Workers: 97, Simulated: true}: "no room for 97 workers; choose from 0 to 96",
		{ControlPlanes: 1, Workers: 1}:                   "a lab of 1 host has no room for 1 workers",
		{ControlPlanes: 3}:                               "no room for a control plane of 3",
		{ControlPlanes: 2, Simulated: true}:              "etcd needs an odd number",
	} {
		if err := cluster.checkRoom(description); want == "" {
			assert.NoError(t, err)
		} else {
			assert.ErrorContains(t, err, want)
		}
	}
}
