package runner

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/objectyaml"
	"github.com/beskar7-lab/beskar7/lab"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario"
	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// clusterTimeout bounds the wait for a cluster that is recovering from a fault,
// and for a release, which can take two minutes.
const clusterTimeout = 3 * time.Minute

// machine is one that the scenario has provisioned.
type machine struct {
	// marker is a line of its user-data that no other machine has.
	marker   string
	objects  []*unstructured.Unstructured
	released bool
}

func named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name}
}

func (p *play) manifest(ctx context.Context, a scenario.Provision, marker string) ([]*unstructured.Unstructured, error) {
	manifest, err := p.lab.Manifest(ctx, lab.Machine{
		Name: a.Machine, Host: a.Host, UserData: "#cloud-config\n" + marker + "\n", NoBootstrap: a.NoBootstrap,
		MinCPUCores: a.MinCPUCores, MinMemoryGB: a.MinMemoryGB, MinDiskGB: a.MinDiskGB,
	})
	if err != nil {
		return nil, err
	}
	return objectyaml.Decode(manifest)
}

func (p *play) provision(ctx context.Context, a scenario.Provision) error {
	m := p.machines[a.Machine]
	if m != nil && m.released {
		err := await(ctx, clusterTimeout, func() error {
			gone, err := p.isGone(ctx, a.Machine)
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
	objects, err := p.manifest(ctx, a, m.marker)
	if err != nil {
		return err
	}
	m.objects, p.machines[a.Machine] = objects, m
	return write(ctx, func() error {
		var copies []*unstructured.Unstructured
		for _, object := range objects {
			copies = append(copies, object.DeepCopy())
		}
		// A write that Ctrl-C cut off might land after the clean-up.
		return deploy.Apply(context.WithoutCancel(ctx), p.lab.kube, copies)
	})
}

func (p *play) release(ctx context.Context, a scenario.Release) error {
	if m := p.machines[a.Machine]; m != nil {
		m.released = true
	}
	err := write(ctx, func() error {
		if a.Force {
			force := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, infrav1.ForceReleaseAnnotation)
			if err := p.lab.kube.Patch(ctx, &infrav1.Beskar7Machine{ObjectMeta: named(a.Machine)}, client.RawPatch(types.MergePatchType, force)); err != nil {
				return err
			}
		}
		// The owner, so that the release is Cluster API's doing.
		return p.lab.kube.Delete(ctx, &clusterv1.Machine{ObjectMeta: named(a.Machine)})
	})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no machine %s to release; see: %s", a.Machine, p.lab.kubectl("get machines"))
	} else if err != nil || p.machines[a.Machine] == nil {
		return err
	}
	// Cluster API leaves behind a Beskar7Machine that it had no time to adopt.
	return write(ctx, func() error {
		infra := &infrav1.Beskar7Machine{ObjectMeta: named(a.Machine)}
		err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(infra), infra)
		if err == nil && len(infra.OwnerReferences) == 0 {
			err = p.lab.kube.Delete(ctx, infra)
		}
		return client.IgnoreNotFound(err)
	})
}

func (p *play) isGone(ctx context.Context, name string) (bool, error) {
	for _, object := range []client.Object{&clusterv1.Machine{ObjectMeta: named(name)}, &infrav1.Beskar7Machine{ObjectMeta: named(name)}} {
		if err := p.lab.kube.Get(ctx, client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	return true, nil
}

// write repeats a write until the cluster takes it or refuses it. After a fault,
// the API server and Cluster API's webhooks take a while to come back.
func write(ctx context.Context, try func() error) error {
	return await(ctx, clusterTimeout, func() error {
		err := try()
		if isRefusal(err) && !apierrors.IsConflict(err) && !apierrors.IsTooManyRequests(err) {
			return final{err}
		}
		return err
	})
}

// isRefusal reports whether a write is sure to have had no effect.
func isRefusal(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return meta.IsNoMatchError(err) || (ok && status.Status().Code < 500)
}
