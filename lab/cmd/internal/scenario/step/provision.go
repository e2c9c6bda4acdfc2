package step

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "provision", Required: []string{"machine"}, Optional: []string{"host", "bootstrap", "minCPUCores", "minMemoryGB", "minDiskGB", "os", "spec"},
		Doc: "Creates a machine, by default with the OS `tiny`, and does not wait. With `bootstrap: false` it claims a host but cannot boot it, until you provision it again. " +
			"`spec` takes any [field of a Beskar7Machine](api.md), and is merged into the lab's",
		parse: parseProvision,
		undo:  undoFuncs{deleteMachines: removeMachines},
	})
}

// Provision creates a machine, or changes one that an earlier step created.
type Provision struct {
	// Host is empty if the machine may take any.
	Machine, Host string
	// NoBootstrap withholds the bootstrap data, so the host is claimed but not booted.
	NoBootstrap                         bool
	MinCPUCores, MinMemoryGB, MinDiskGB int
	OS                                  string
	Spec                                MachineSpec
}

// machines are those that the scenario has provisioned, by name.
type machines map[string]*machine

type machine struct {
	// marker is a line of its user-data that no other machine has.
	marker   string
	objects  []*unstructured.Unstructured
	released bool
}

// provisionedNames is Parser.provisioned as a set.
type provisionedNames map[string]bool

// preflighted spares the cluster the same check for each of thousands of equal steps.
type preflighted map[Provision]bool

func parseProvision(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Provision{Machine: Label(m.Need("machine")), Host: p.host(m.Get("host")), OS: m.Get("os").Word(), Spec: parseMachineSpec(m.Get("spec"))}
	bootstrap, given := m.Get("bootstrap").Bool()
	a.NoBootstrap = given && !bootstrap
	a.MinCPUCores, _ = m.Get("minCPUCores").Int(1, math.MaxInt32)
	a.MinMemoryGB, _ = m.Get("minMemoryGB").Int(1, math.MaxInt32, "GB")
	a.MinDiskGB, _ = m.Get("minDiskGB").Int(1, math.MaxInt32, "GB")
	if names := mapOf[provisionedNames](&p.state); a.Machine != "" && !names[a.Machine] {
		names[a.Machine], p.provisioned = true, append(p.provisioned, a.Machine)
	}
	return a
}

func (a Provision) Scope() Scope {
	return Scope{Host: a.Host, Machine: a.Machine, Creates: true, WholeLab: a.Host == ""}
}

func (a Provision) preflight(ctx context.Context, e *Env) error {
	done := mapOf[preflighted](&e.state)
	if done[a] {
		return nil
	}
	done[a] = true
	objects, err := a.manifest(ctx, e, "")
	if err != nil {
		return err
	}
	return e.checkAbsent(ctx, objects, "machine")
}

func (a Provision) manifest(ctx context.Context, e *Env, marker string) ([]*unstructured.Unstructured, error) {
	manifest, err := e.Lab.Manifest(ctx, lab.Machine{
		Name: a.Machine, Host: a.Host, UserData: "#cloud-config\n" + marker + "\n", NoBootstrap: a.NoBootstrap,
		MinCPUCores: a.MinCPUCores, MinMemoryGB: a.MinMemoryGB, MinDiskGB: a.MinDiskGB, OS: lab.OS(a.OS),
	})
	if err != nil {
		return nil, err
	}
	objects, err := objectyaml.Decode(manifest)
	return objects, errors.Join(err, a.Spec.applyTo(objects))
}

func (a Provision) Run(ctx context.Context, e *Env) error {
	all := mapOf[machines](&e.state)
	m := all[a.Machine]
	if m != nil && m.released {
		err := labclient.Await(ctx, labclient.ClusterTimeout, func() error {
			gone, err := e.isGone(ctx, a.Machine)
			if err == nil && !gone {
				err = fmt.Errorf("the earlier machine %s is still being deleted", a.Machine)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	if m == nil || m.released {
		m = &machine{marker: "# " + a.Machine + " " + rand.Text()}
	}
	objects, err := a.manifest(ctx, e, m.marker)
	if err != nil {
		return err
	}
	m.objects, all[a.Machine] = objects, m
	return e.applyCopies(ctx, objects)
}

// removeMachines removes many at a time, since each takes Cluster API a few steps.
func removeMachines(ctx context.Context, e *Env) error {
	const parallel = 32
	all := mapOf[machines](&e.state)
	names := slices.Sorted(maps.Keys(all))
	errs := make([]error, len(names))
	var removing errgroup.Group
	var stuck, skipped atomic.Int32
	removing.SetLimit(parallel)
	for i, name := range names {
		removing.Go(func() error {
			// With so many stuck the cluster is broken, and each further one would take minutes.
			if stuck.Load() >= parallel {
				skipped.Add(1)
				return nil
			}
			// One by one: Cluster API cannot delete a Machine whose Cluster is gone.
			for _, object := range slices.Backward(all[name].objects) {
				if errs[i] = e.remove(ctx, object); errs[i] != nil {
					stuck.Add(1)
					break
				}
			}
			return nil
		})
	}
	_ = removing.Wait() // The errors are in errs.
	if n := skipped.Load(); n > 0 {
		errs = append(errs, fmt.Errorf("%d more machines were left as they are; see: %s", n, e.Lab.Kubectl("get clusters")))
	}
	return errors.Join(errs...)
}

// Created reports whether a provision or an apply step has created the machine.
func (e *Env) Created(name string) bool {
	return mapOf[machines](&e.state)[name] != nil || slices.ContainsFunc(*stateOf[appliedObjects](&e.state), func(a applied) bool {
		return a.created && a.object.GetKind() == "Beskar7Machine" && a.object.GetName() == name
	})
}
