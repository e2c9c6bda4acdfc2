//go:build e2e && long

// Package networks_test boots VMs on networks like a real rack's: with several NICs, a bond
// and a VLAN, a slow switch port, and somebody else's DHCP server.
package networks_test

import (
	"testing"

	"github.com/beskar7-lab/beskar7/e2e/internal/suite"
	"github.com/beskar7-lab/beskar7/lab"
)

var (
	testenv  = suite.NewEnvironment(suite.UseLab(lab.Config{File: "testdata/lab.yaml"}), suite.CheckInvariants)
	proxyenv = suite.NewEnvironment(suite.UseLab(lab.Config{File: "testdata/proxy.yaml"}), suite.CheckInvariants)
)

func TestMain(m *testing.M) { suite.Main(m, testenv) }
