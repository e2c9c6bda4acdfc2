package manager

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/beskar7-lab/beskar7/provider/internal/cluster"
)

// setupControllers adds the reconcilers. ca returns the PEM that goes on the kernel line.
func setupControllers(ctx context.Context, mgr ctrl.Manager, opts Options, ca func() []byte) error {
	return cluster.Setup(ctx, mgr)
}
