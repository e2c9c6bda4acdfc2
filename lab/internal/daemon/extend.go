package daemon

import (
	"context"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
	"github.com/beskar7-lab/beskar7/lab/internal/control"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/state"
	"github.com/beskar7-lab/beskar7/lab/internal/workstation/tools"
)

// extend takes up the images that have been built since the lab started. An OS is
// served last, since clients take it as the sign that all the rest is there.
func (d *daemon) extend(ctx context.Context) error {
	d.extendMu.Lock()
	defer d.extendMu.Unlock()
	spec, err := d.paths.LoadSpec()
	if err != nil {
		return err
	}
	built, served := spec.Images, d.osImages.all()
	if _, has := served[control.KubeadmOS]; !has && built.Kubeadm != "" {
		if err := d.addClusterParts(ctx, built); err != nil {
			return err
		}
	}
	if _, has := served[control.PreviousOS]; has || built.PreviousKubeadm == "" {
		return nil
	}
	if err := d.mirror(built.PreviousKubernetes, built.PreviousDNS); err != nil {
		return err
	}
	return d.serveOS(ctx, control.PreviousOS, osImage{served: "kubeadm-previous.raw.zst", file: built.PreviousKubeadm, kubeadm: tools.Previous(tools.Kubeadm)})
}

// addClusterParts gives a minimal lab what workload clusters need.
func (d *daemon) addClusterParts(ctx context.Context, built state.Images) error {
	if err := d.mirror(built.DNS, built.KubeadmProviders); err != nil {
		return err
	}
	err := d.eachCluster(func(ctx context.Context, c *management) error {
		if err := c.LoadImages(ctx, archivesIn(built.KubeadmProviders)); err != nil {
			return err
		}
		return c.target.ClusterAPI(ctx, tools.Dir(d.spec.Tools), deploy.KubeadmProviders)
	})(ctx)
	if err != nil {
		return err
	}
	return d.serveOS(ctx, control.KubeadmOS, kubeadmOS(built))
}
