package lab

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"text/template"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
)

// Machine describes a machine that runs no Kubernetes.
type Machine struct {
	// Name is that of the Machine, and of a Cluster that holds only this machine.
	Name string
	// Host is the one host that the machine may take. Empty means any.
	Host string
	// UserData is the bootstrap data: text, which the OS prints on its console.
	UserData string
	// NoBootstrap withholds that data, so that the host is claimed but not booted.
	// Create the machine again without it to go on.
	NoBootstrap bool
	// The machine's hardware requirements. Zero asks for nothing.
	MinCPUCores, MinMemoryGB, MinDiskGB int
	// TargetDisk and StaticIP are the Beskar7Machine's fields of those names. Empty
	// leaves the disk to the inspector, and the address to DHCP.
	TargetDisk, StaticIP string
	// OS is what it boots. Empty means OSTiny.
	OS OS
}

//go:embed machine.yaml.tmpl
var machineText string

// YAML reads every escape that Go writes for valid UTF-8.
var machineTemplate = template.Must(template.New("machine").Funcs(template.FuncMap{"quote": strconv.Quote}).Parse(machineText))

// Manifest returns the objects that make up a machine, as YAML for this lab.
func (l *Lab) Manifest(ctx context.Context, machine Machine) ([]byte, error) {
	description, err := l.describe(ctx)
	if err != nil {
		return nil, err
	}
	// An error is ignored, so that this works while a fault keeps the cluster from answering.
	asking, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	clusters, _ := l.clusters(asking, description.Clusters, client.MatchingFields{"metadata.name": machine.Name})
	if err := checkNameIsFree(machine.Name, false, clusters); err != nil {
		return nil, err
	}
	if description, err = l.withOS(ctx, description, machine.OS); err != nil {
		return nil, err
	}
	image, err := osImage(description, machine.OS, OSTiny)
	if err != nil {
		return nil, err
	}
	if image == description.Images[control.TinyOS] {
		description.Sim = 0 // A simulated host will do.
	}
	return machine.manifest(description, image)
}

// CreateMachine applies a machine's Manifest. Deleting its Machine or its Cluster
// releases the host.
func (l *Lab) CreateMachine(ctx context.Context, machine Machine) error {
	manifest, err := l.Manifest(ctx, machine)
	if err != nil {
		return err
	}
	objects, err := objectyaml.Decode(manifest)
	if err != nil {
		return err
	}
	c, err := l.client(MgmtCluster)
	if err != nil {
		return err
	}
	return deploy.Apply(ctx, c, objects)
}

func (m Machine) manifest(description control.Description, image control.Image) ([]byte, error) {
	if len(validation.IsDNS1123Label(m.Name)) > 0 {
		return nil, fmt.Errorf("%q cannot name a machine: use at most 63 lowercase letters, digits and inner hyphens", m.Name)
	}
	if m.Host != "" {
		if err := control.CheckHost(m.Host, description.Hosts); err != nil {
			return nil, err
		}
	}
	if m.UserData == "" || !utf8.ValidString(m.UserData) {
		return nil, errors.New("a machine needs user-data, as UTF-8 text")
	}
	if min(m.MinCPUCores, m.MinMemoryGB, m.MinDiskGB) < 0 {
		return nil, errors.New("a hardware requirement cannot be negative; use 0 to ask for nothing")
	}
	var manifest bytes.Buffer
	err := machineTemplate.Execute(&manifest, struct {
		Machine
		control.Description
		Image              control.Image
		HostLabel, OnlyVMs string
	}{m, description, image, state.HostLabel, onlyVMs})
	return manifest.Bytes(), err
}
