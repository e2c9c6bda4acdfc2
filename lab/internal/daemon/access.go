package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/beskar7-lab/beskar7/internal/atomicfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// openAccess gives the owner a kubeconfig and the commands to use it with. An API
// server gets the same loopback port inside the lab as on the host, so the one
// kubeconfig works in both.
func (d *daemon) openAccess(context.Context) error {
	kubeconfig := clientcmdapi.NewConfig()
	kubeconfig.CurrentContext = d.mgmt.name
	for _, c := range d.clusters {
		inside, err := net.ListenTCP("tcp4", c.api.Addr().(*net.TCPAddr))
		if err != nil {
			return err
		}
		go forward(c.api, c.APIServer())
		go forward(inside, c.APIServer())
		one := c.Kubeconfig(c.api.Addr().String())
		maps.Copy(kubeconfig.Clusters, one.Clusters)
		maps.Copy(kubeconfig.AuthInfos, one.AuthInfos)
		maps.Copy(kubeconfig.Contexts, one.Contexts)
	}
	err := errors.Join(clientcmd.WriteToFile(*kubeconfig, d.paths.Kubeconfig()), d.spec.Owner.Give(d.paths.Kubeconfig()),
		os.Mkdir(d.paths.Bin(), 0o755))
	for _, name := range []string{tools.B7lab, tools.Plugin, tools.Kubectl, tools.Clusterctl} {
		err = errors.Join(err, os.Symlink(d.tool(name), filepath.Join(d.paths.Bin(), filepath.Base(name))))
	}
	// b7lab keeps Tilt's ports from other users.
	tilt := fmt.Sprintf("#!/bin/sh\nexec %s --name %s tilt run -- \"$@\"\n", filepath.Join(d.paths.Bin(), tools.B7lab), d.paths.Name)
	return errors.Join(err, atomicfile.WriteFile(filepath.Join(d.paths.Bin(), "tilt"), []byte(tilt), 0o755))
}

// forward relays each connection to target, until the listener is closed.
func forward(listener *net.TCPListener, target netip.AddrPort) {
	for {
		client, err := listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			// Out of descriptors, most likely; open connections will give some back.
			log.Printf("API port: %v", err)
			time.Sleep(time.Second)
			continue
		}
		go func() {
			if server, err := net.DialTimeout("tcp", target.String(), dialTimeout); err == nil {
				relay(client, server)
			}
			_ = client.Close()
		}()
	}
}

// dialWorkload connects the socket that came with a call to an address on the provisioning
// network or the lab's loopback. The connection outlasts the call.
func dialWorkload(ctx context.Context, call control.Call) error {
	target, err := netip.ParseAddrPort(call.Address)
	reachable := network.ProvisioningSubnet.Contains(target.Addr()) || target.Addr().IsLoopback()
	if err != nil || !reachable || len(call.Files) != 1 {
		return fmt.Errorf("%q is not an address and a port in %s, or on the loopback", call.Address, network.ProvisioningSubnet)
	}
	server, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, "tcp", target.String())
	if err != nil {
		return err
	}
	client, err := net.FileConn(call.Files[0])
	if err != nil {
		return errors.Join(err, server.Close())
	}
	go relay(client, server)
	return nil
}

const dialTimeout = 10 * time.Second

func relay(client, server net.Conn) {
	defer client.Close()
	defer server.Close()
	go func() {
		_, _ = io.Copy(server, client)
		_ = server.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(client, server)
}
