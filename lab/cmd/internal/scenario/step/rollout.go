package step

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/network"
)

func init() {
	register(Kind{
		Name: "scale", Required: []string{"cluster"}, Optional: []string{"controlPlanes", "workers"},
		Doc:   "Sets the replicas of a cluster's control plane, its workers or both, and does not wait",
		parse: parseScale,
		undo:  noUndo, // The cluster is deleted.
	})
	register(Kind{
		Name: "upgrade", Required: []string{"cluster"},
		Doc: "Rolls every node of a cluster to the OS `kubeadm` and its Kubernetes version, with new templates that are otherwise as the old ones. " +
			"It does not wait. Create the cluster with `os: kubeadm-previous`",
		parse: parseUpgrade,
		undo:  noUndo,
	})
}

// The kinds that own a cluster's machines.
const controlPlaneKind, workersKind = "KubeadmControlPlane", "MachineDeployment"

// Scale changes the size of a cluster. Replicas has the new ones by the kind of their owner.
type Scale struct {
	Cluster  string
	Replicas map[string]int
}

func parseScale(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	a := Scale{p.cluster(m.Need("cluster")), map[string]int{}}
	if count, given := controlPlaneCount(m.Get("controlPlanes")); given {
		a.Replicas[controlPlaneKind] = count
	}
	if count, given := m.Get("workers").Int(0, network.MaxHosts); given {
		a.Replicas[workersKind] = count
	}
	if m.Valid && !m.Get("controlPlanes").Present() && !m.Get("workers").Present() {
		body.Errorf("scale has neither controlPlanes nor workers; add one of them")
	}
	return a
}

func (Scale) Scope() Scope { return Scope{Arbitrary: true} }

func (a Scale) Run(ctx context.Context, e *Env) error {
	for _, object := range mapOf[clusters](&e.state)[a.Cluster].objects {
		if count, given := a.Replicas[object.GetKind()]; given {
			if err := e.merge(ctx, object, fmt.Sprintf(`{"spec": {"replicas": %d}}`, count)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *Env) merge(ctx context.Context, object *unstructured.Unstructured, patch string) error {
	return failedTo("changing", object, write(ctx, func() error {
		return e.Lab.Kube.Patch(ctx, identity(object), client.RawPatch(types.MergePatchType, []byte(patch)))
	}))
}

// Upgrade starts a rollout of a whole cluster.
type Upgrade struct{ Cluster string }

func parseUpgrade(p *Parser, body yamlfile.Node, keys []string) Action {
	return Upgrade{p.cluster(body.Map(keys...).Need("cluster"))}
}

func (Upgrade) Scope() Scope { return Scope{Arbitrary: true} }

// Run changes the workers at once too. Cluster API holds them back until the control plane is done.
func (a Upgrade) Run(ctx context.Context, e *Env) error {
	image, err := e.image(ctx, control.KubeadmOS)
	if err != nil {
		return err
	}
	c := mapOf[clusters](&e.state)[a.Cluster]
	for _, owner := range slices.Clone(c.objects) {
		var machines, patch string
		switch owner.GetKind() {
		case controlPlaneKind:
			machines, patch = "machineTemplate", `{"spec": {"version": %q, "machineTemplate": {"spec": {"infrastructureRef": {"name": %q}}}}}`
		case workersKind:
			machines, patch = "template", `{"spec": {"template": {"spec": {"version": %q, "infrastructureRef": {"name": %q}}}}}`
		default:
			continue
		}
		template, err := e.nextTemplate(ctx, owner, machines, fmt.Sprint(owner.GetName(), "-", len(c.objects)), image)
		if err != nil {
			return err
		}
		c.objects = append(c.objects, template)
		if err := e.applyCopies(ctx, []*unstructured.Unstructured{template}); err != nil {
			return err
		}
		if err := e.merge(ctx, owner, fmt.Sprintf(patch, image.KubernetesVersion, template.GetName())); err != nil {
			return err
		}
	}
	return nil
}

// nextTemplate copies the template that an owner has now, under the field machines, with another name and image.
func (e *Env) nextTemplate(ctx context.Context, owner *unstructured.Unstructured, machines, name string, image control.Image) (*unstructured.Unstructured, error) {
	old := &unstructured.Unstructured{}
	old.SetGroupVersionKind(infrav1.GroupVersion.WithKind(machineTemplateKind))
	err := write(ctx, func() error {
		present := identity(owner)
		if err := e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(present), present); err != nil {
			return err
		}
		reference, _, _ := unstructured.NestedString(present.Object, "spec", machines, "spec", "infrastructureRef", "name")
		return e.Lab.Kube.Get(ctx, client.ObjectKey{Namespace: owner.GetNamespace(), Name: reference}, old)
	})
	if err != nil {
		return nil, err
	}
	next := identity(old)
	next.SetName(name)
	next.Object["spec"] = old.Object["spec"]
	return next, MachineSpec(fmt.Sprintf(`{"targetImageURL": %q, "targetImageDigest": %q}`, image.URL, image.Digest)).applyTo([]*unstructured.Unstructured{next})
}

func (e *Env) image(ctx context.Context, name string) (control.Image, error) {
	var description control.Description
	err := e.Lab.Ask(ctx, control.Request{Op: control.Describe}, &description)
	return description.Images[name], err
}
