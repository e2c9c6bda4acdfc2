package machine

import (
	"context"
	"strings"
	"sync"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/provider/internal/run"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// ownersByBootstrapSecret indexes Machines by the Secret that holds their bootstrap data.
const ownersByBootstrapSecret = "bootstrapSecret"

// secretChecks holds, for each machine, the versions of its Secrets that last passed
// their check. Its zero value is empty.
type secretChecks struct{ checkedTokens, checkedData sync.Map }

func (c *secretChecks) forgetSecrets(machine client.ObjectKey) {
	c.checkedTokens.Delete(machine)
	c.checkedData.Delete(machine)
}

// checkSecret calls check, which reads a Secret from the API server, unless it has passed
// for this version of the Secret and this state of whatever else it looks at. The cache
// holds only a Secret's metadata, and each change of them wakes the machine.
func (p *pass) checkSecret(ctx context.Context, passed *sync.Map, name, state string, check func() error) error {
	key, secret := client.ObjectKeyFromObject(p.machine), token.SecretMetadata()
	if p.cache.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: name}, secret) != nil {
		return check()
	}
	version := strings.Join([]string{string(p.machine.UID), string(secret.UID), secret.ResourceVersion, state}, "/")
	if last, _ := passed.Load(key); last == version {
		return nil
	}
	err := check()
	if err == nil {
		passed.Store(key, version)
	}
	return err
}

// machinesOfSecret are those whose bootstrap data it holds, and the one whose run needs its token.
func (r *reconciler) machinesOfSecret(ownerToMachine handler.MapFunc) handler.MapFunc {
	return func(ctx context.Context, secret client.Object) []ctrl.Request {
		var owners clusterv1.MachineList
		if err := r.lookUp(ctx, &owners, secret.GetNamespace(), ownersByBootstrapSecret, secret.GetName()); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Cannot list the Machines of a bootstrap Secret")
		}
		var requests []ctrl.Request
		for i := range owners.Items {
			requests = append(requests, ownerToMachine(ctx, &owners.Items[i])...)
		}
		name, isToken := strings.CutSuffix(secret.GetName(), token.SecretSuffix)
		host := &infrav1.PhysicalHost{}
		if isToken && r.cache.Get(ctx, client.ObjectKey{Namespace: secret.GetNamespace(), Name: name}, host) == nil && run.Of(host).Active() {
			requests = append(requests, r.machinesOfHost(ctx, host)...)
		}
		return requests
	}
}
