package workload

import (
	"context"
	"fmt"
	"maps"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

const (
	writesName    = "b7lab-writes"
	writeInterval = 500 * time.Millisecond
	// keptWrites is how many of the latest writes the ConfigMap holds.
	keptWrites = 500
)

// Writer keeps adding numbers to a ConfigMap. Each answer shows all of it, so the writer
// notices one that the cluster has acknowledged, and then lost.
type Writer struct {
	configMaps corev1client.ConfigMapInterface
	// Stop returns when the last write has.
	Stop func()

	sent         int
	acknowledged map[string]string

	mu       sync.Mutex
	tally    Tally
	answered time.Time
}

// Tally is what a Writer has seen.
type Tally struct {
	Written, Lost int
	// LongestOutage is the longest time between two answers, or since the last.
	LongestOutage time.Duration
}

// StartWriter goes on until Stop, also when ctx has ended.
func (c *Cluster) StartWriter(ctx context.Context) *Writer {
	w := &Writer{configMaps: c.Core.ConfigMaps(metav1.NamespaceDefault), answered: time.Now(), acknowledged: map[string]string{}}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var running sync.WaitGroup
	running.Go(func() { wait.UntilWithContext(ctx, w.write, writeInterval) })
	w.Stop = func() { cancel(); running.Wait() }
	return w
}

func (w *Writer) write(ctx context.Context) {
	w.sent++
	key, value := strconv.Itoa(w.sent%keptWrites), strconv.Itoa(w.sent)
	delete(w.acknowledged, key) // A write with no answer may take effect or not.
	stored, err := w.configMaps.Patch(ctx, writesName, types.MergePatchType, fmt.Appendf(nil, `{"data": {%q: %q}}`, key, value), metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		// This is the first write, or else all are lost.
		first := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: writesName}, Data: map[string]string{key: value}}
		stored, err = w.configMaps.Create(ctx, first, metav1.CreateOptions{})
	}
	if err != nil {
		return
	}
	w.acknowledged[key] = value
	before := len(w.acknowledged)
	maps.DeleteFunc(w.acknowledged, func(key, value string) bool { return stored.Data[key] != value })

	w.mu.Lock()
	defer w.mu.Unlock()
	w.tally = Tally{w.tally.Written + 1, w.tally.Lost + before - len(w.acknowledged), max(w.tally.LongestOutage, time.Since(w.answered))}
	w.answered = time.Now()
}

// Tally returns it as it stands.
func (w *Writer) Tally() Tally {
	w.mu.Lock()
	defer w.mu.Unlock()
	tally := w.tally
	tally.LongestOutage = max(tally.LongestOutage, time.Since(w.answered))
	return tally
}
