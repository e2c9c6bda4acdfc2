package step

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
)

func init() {
	register(Kind{
		Name: "release", Required: []string{"machine"}, Optional: []string{"force"},
		Doc:   "Deletes the Machine, with `force: true` after setting [force-release](../operate/release.md#force-release). Does not wait. The host is `Cleaning` for a while after the machine is gone",
		parse: parseRelease,
		undo:  noUndo, // A deleted machine cannot be brought back.
	})
}

// Release deletes a machine, and does not wait.
type Release struct {
	Machine string
	Force   bool
}

func parseRelease(p *Parser, body yamlfile.Node, keys []string) Action {
	m := body.Map(keys...)
	force, _ := m.Get("force").Bool()
	return Release{Machine: p.machine(m.Need("machine")), Force: force}
}

func (a Release) Scope() Scope { return Scope{Machine: a.Machine, Deletes: true} }

func (a Release) Run(ctx context.Context, e *Env) error {
	own := mapOf[machines](&e.state)[a.Machine]
	if own != nil {
		own.released = true
	}
	err := write(ctx, func() error {
		if a.Force {
			force := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "true"}}}`, infrav1.ForceReleaseAnnotation)
			if err := e.Lab.Kube.Patch(ctx, &infrav1.Beskar7Machine{ObjectMeta: labclient.Named(a.Machine)}, client.RawPatch(types.MergePatchType, force)); err != nil {
				return err
			}
		}
		// Deleting the owner makes Cluster API do the release, as it would for a user.
		return e.Lab.Kube.Delete(ctx, &clusterv1.Machine{ObjectMeta: labclient.Named(a.Machine)})
	})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("there is no machine %s to release; see: %s", a.Machine, e.Lab.Kubectl("get machines"))
	} else if err != nil || own == nil {
		return err
	}
	// Cluster API leaves behind a Beskar7Machine that it had no time to adopt.
	return write(ctx, func() error {
		infra := &infrav1.Beskar7Machine{ObjectMeta: labclient.Named(a.Machine)}
		err := e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(infra), infra)
		if err == nil && len(infra.OwnerReferences) == 0 {
			err = e.Lab.Kube.Delete(ctx, infra)
		}
		return client.IgnoreNotFound(err)
	})
}

func (e *Env) isGone(ctx context.Context, name string) (bool, error) {
	for _, object := range []client.Object{&clusterv1.Machine{ObjectMeta: labclient.Named(name)}, &infrav1.Beskar7Machine{ObjectMeta: labclient.Named(name)}} {
		if err := e.Lab.Kube.Get(ctx, client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return false, err
		}
	}
	return true, nil
}
