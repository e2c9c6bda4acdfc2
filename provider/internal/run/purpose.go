package run

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// purposes has every kind of run. To add one, describe it in a file like provision.go or job.go, and
// list it here. CONTRIBUTING.md has the other steps.
var purposes = []*Purpose{Inspect, Clean, Erase, Provision}

// Purpose holds the rules that differ between kinds of run.
type Purpose struct {
	// name is stored with the credentials, and signed in each binding.
	name token.Purpose
	// routes has the routes that the run's credentials open, and when.
	routes map[wire.Route]rule
	// phase reads the run's phase from its host. It returns 0 if the host shows no run of this purpose.
	phase func(*infrav1.PhysicalHost) Phase
	// clock returns when the present phase began, and how long it may last.
	clock func(*Run, Timeouts) (began *metav1.Time, limit time.Duration)
	// failure explains a run that has failed or run out of time.
	failure func(*Run, Timeouts) Failure
	// failurePrefix comes before the reason that an inspector gives for its failure.
	failurePrefix string
	// boot returns the ramdisk's URL, and the kernel parameters that the purpose adds.
	boot func(*Run) (ramdisk string, params wire.Params, err error)
	// settings returns, by field, what must not change once the boot script has been served.
	settings func(*Run) map[string]string
}

// Boot returns the URL of the directory with the ramdisk, and the kernel parameters of the
// run's purpose. Its error names a field that a boot script cannot hold.
func (r *Run) Boot() (ramdisk string, params wire.Params, err error) { return r.Purpose.boot(r) }
