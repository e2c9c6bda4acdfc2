package step

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/labclient"
	"github.com/beskar7-lab/beskar7/lab/cmd/internal/scenario/workload"
	"github.com/beskar7-lab/beskar7/lab/internal/config/yamlfile"
	"github.com/beskar7-lab/beskar7/lab/internal/output/progress"
)

func init() {
	register(Kind{
		Name: "workload", Required: []string{"cluster"},
		Doc: "Starts a database pod that keeps a record on its node's disk, on a worker if there is one, and waits until it has. " +
			"From then on the scenario also writes to the cluster's API twice a second",
		parse: parseWorkload,
		undo:  undoFuncs{stopWorkloads: stopWriters},
	})
}

// Workload gives a cluster something to lose.
type Workload struct{ Cluster string }

// loadedClusters are those that a workload step has named.
type loadedClusters map[string]bool

// workloads are by their clusters.
type workloads map[string]load

type load struct {
	record string
	writer *workload.Writer
}

func parseWorkload(p *Parser, body yamlfile.Node, keys []string) Action {
	a, loaded := Workload{p.cluster(body.Map(keys...).Need("cluster"))}, mapOf[loadedClusters](&p.state)
	if a.Cluster != "" && loaded[a.Cluster] {
		body.Errorf("%s has its workload already; remove this step", a.Cluster)
	}
	loaded[a.Cluster] = true
	return a
}

func (Workload) Scope() Scope { return Scope{WholeLab: true} }

func (a Workload) Run(ctx context.Context, e *Env) error {
	record := rand.Text()
	return labclient.Await(ctx, labclient.ClusterTimeout, func() error {
		api, err := e.api(ctx, a.Cluster)
		if err != nil {
			return err
		}
		if err := api.StartDatabase(ctx); err != nil {
			return err
		}
		if err := api.Store(ctx, record); err != nil {
			return fmt.Errorf("the database does not answer: %w", err)
		}
		mapOf[workloads](&e.state)[a.Cluster] = load{record, api.StartWriter(ctx)}
		return nil
	})
}

func stopWriters(_ context.Context, e *Env) error { //nolint:unparam // It is an undo.
	for name, load := range mapOf[workloads](&e.state) {
		tally := load.writer.Tally()
		load.writer.Stop()
		e.Show.Note(fmt.Sprintf("    The API of %s took %d writes and lost %d. Its longest outage was %s.", name, tally.Written, tally.Lost, progress.Seconds(tally.LongestOutage)))
	}
	return nil
}
